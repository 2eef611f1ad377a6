"""Rasters that were rebuilt from public reports, each with the same three ships, under the shipped weights."""

import json
from pathlib import Path

import numpy as np
import pytest

from msyolo import Detector
from msyolo.inference.files import find_inputs

INPUTS = Path(__file__).resolve().parents[3] / "shared" / "inputs"
CASES = {path.parent.name: json.loads(path.read_bytes()) for path in sorted(INPUTS.glob("*/expected.json"))}


@pytest.fixture(scope="module")
def detector():
    return Detector.load("msyolo11-n_ssdd", runtime="torch")


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case["tool"] == "predict"])
def test_each_input_gives_its_ships_and_nothing_else(detector, name):
    case = CASES[name]
    images = find_inputs([str(INPUTS / name / case["give"])])[0]
    assert len(images) == case["images"]
    centres = np.concatenate([detector(image).polygons.mean(1) for image in images])
    assert len(centres) == len(case["objects"])
    for each in case["objects"]:
        assert np.linalg.norm(centres - np.mean(each["corners"], 0), axis=1).min() <= case["centre_px"]
