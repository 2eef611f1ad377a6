"""The overfit check must score exactly what it trains on."""

import pytest
import torch
from mmengine.registry import DATASETS, DefaultScope

from msyolo.analysis.overfit import IMAGES, few_images_plan
from msyolo.benchmark.synthetic import write_scenes
from msyolo.formats import read_dataset
from msyolo.tiling.writing import write_tileset


@pytest.mark.parametrize("kind", ["images", "backgrounds first", "scenes", "tiles"])
def test_the_images_learned_are_the_images_scored(kind, configs, scenes, tmp_path):
    data = scenes
    if kind == "backgrounds first":
        write_scenes(data := tmp_path / "mixed", {"train": 2 * IMAGES, "test": 1}, 96)
        for path in sorted(data.glob("train/labelTxt/*.txt"))[:IMAGES]:
            path.write_text("")
    elif kind != "images":
        write_scenes(data := tmp_path / "scenes", {"train": 1, "test": 1}, 1100)
    if kind == "tiles":
        write_tileset(read_dataset(data), data := tmp_path / "cut", 512)
    cfg = few_images_plan(configs / "msyolo/msyolo11-n_dior-r.py", data, 96, tmp_path / "scratch").cfg
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        learned, scored = (DATASETS.build(loader.dataset) for loader in (cfg.train_dataloader, cfg.val_dataloader))
    assert len(learned) == len(scored) == IMAGES
    for index in range(IMAGES):
        assert torch.equal(learned[index]["inputs"], scored[index]["inputs"])
        truth = scored[index]["data_samples"].truth
        assert 0 < len(truth.labels) == len(learned[index]["data_samples"].gt_instances)
