"""How the demo fits its suite to the data. tests/tools runs it whole."""

from unittest.mock import Mock

import pytest

from msyolo.benchmark import demo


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


def test_the_tiles_of_whole_scenes_count_as_images(plan, shared_data):
    from msyolo.engine.training import configure
    from msyolo.tiling.cutting import cut_scene, default_overlap

    _, row, dataset, _ = plan(shared_data / "dota")
    tile = configure(row.config, dataset.root, row.imgsz)[0].train_dataloader.dataset.tile
    tiles = sum(len(cut_scene(scene, tile, default_overlap(tile))) for scene in dataset.split("train"))
    assert tiles > 20 and 1200 < tiles * row.epochs < 2000
