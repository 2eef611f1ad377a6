"""How the demo fits its suite to the data. tests/tools runs it whole."""

import shutil
from unittest.mock import Mock

import pytest

from msyolo.benchmark import demo
from msyolo.engine.plan import plan_training
from msyolo.tiling.cutting import cut_scene


@pytest.fixture
def plan(configs, tmp_path, monkeypatch):
    def plan(data):
        monkeypatch.setattr(demo, "Comparison", comparison := Mock())
        demo.run_demo(configs, data, None, None, tmp_path)
        suite, dataset, _, name = comparison.call_args.args
        return suite, suite.rows[0], dataset, name

    return plan


def test_synthetic_scenes_are_named_as_such(plan):
    _, row, dataset, name = plan(None)
    assert (row.epochs * row.train_images, row.train_images) == (1600, len(dataset.split("train")))
    assert row.imgsz == dataset.split("train")[0].width and name.startswith("SYNTHETIC")


def test_the_tiles_of_whole_scenes_count_as_images(plan, shared_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("dota")
    for split, scene in (("train", "P0706"), ("test", "P1888")):
        shutil.copytree(
            shared_data / "dota",
            root / split,
            ignore=lambda _, names, own=scene: [each for each in names if "." in each and own not in each],
        )
    _, row, dataset, _ = plan(root)
    tiling = plan_training(row.config, dataset, row.imgsz).images.tiling
    tiles = sum(len(cut_scene(scene, tiling.side, tiling.overlap)) for scene in dataset.split("train"))
    assert tiles > 20 and 1200 < tiles * row.epochs < 2000
