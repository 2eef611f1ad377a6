"""Small datasets, rebuilt from public reports of each format, against the corners that they were drawn from."""

import json
from pathlib import Path

import numpy as np
import pytest

from msyolo.errors import UserError
from msyolo.formats import read_dataset
from msyolo.formats.classes import class_key

INPUTS = Path(__file__).resolve().parents[3] / "shared" / "inputs"
CASES = {path.parent.name: json.loads(path.read_bytes()) for path in sorted(INPUTS.glob("*/expected.json"))}
# Nothing documents the unit or sign of these angles.
REFUSED = {
    "coco_filename_five_numbers": "five numbers.*segmentation",
    "sived_rbndbox": "<rbndbox>.*DOTA text",
    "voc_angle_inside_bndbox": "<angle>.*<polygon>",
}


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case["tool"] == "check_data"])
def test_each_input_gives_its_expected_result(name):
    case = CASES[name]
    if name in REFUSED:
        assert case["may_refuse"]
        with pytest.raises(UserError, match=REFUSED[name]):
            read_dataset(INPUTS / name / case["give"])
        if name != "sived_rbndbox":
            return
        case = case | {"give": "data/ImageSets"}  # its DOTA text
    data = read_dataset(INPUTS / name / case["give"])
    wanted, classes = set(map(class_key, case["classes"])), set(map(class_key, data.classes))
    assert wanted <= classes if case.get("classes_may_have_more") else wanted == classes
    samples = {sample.image.stem: sample for sample in data.samples}
    assert len(data.samples) == case["images"]
    assert sum(len(sample.labels) for sample in data.samples) == len(case["objects"])
    if case["splits"]:
        splits = {split: [each.image.stem for each in found] for split, found in data.splits.items() if found}
        assert splits == case["splits"]
    for each in case["objects"]:
        sample = samples[each["image"]]
        gaps = np.linalg.norm(sample.polygons[:, None] - np.array(each["corners"])[:, None], axis=-1).min(2).max(1)
        assert gaps.min() <= case["tolerance_px"]
        assert class_key(data.classes[sample.labels[gaps.argmin()]]) == class_key(each["class"])
