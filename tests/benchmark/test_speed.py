import importlib.util

import pytest

from msyolo.benchmark.speed.rounds import measure_speed
from msyolo.benchmark.speed.tables import speed_tables


def record(model, imgsz, runtime, default, totals, **more):
    stages = {"preprocess": 0, "network": 0, "postprocess": 0, "boxes": 0, "peak_mb": 0}
    rounds = [{**stages, "total": total} for total in totals]
    mode = {"runtime": runtime, "precision": "float32", "default": default}
    return {"model": model, "imgsz": imgsz, "batch": 1, "rounds": rounds, **mode, **more}


def test_ratios_pair_the_right_sides_within_each_round():
    def epochs(images, seconds):
        return {"imgsz": 640, "batch": 16, "rounds": [{"images": images, "seconds": seconds, "peak_mb": 0}]}

    size = {"model": "ours", "parameters": 1, "gflops": 1}
    results = {
        **{"machine": "M", "data": "D", "images": 8, "peer": "P", "untrained": []},
        "complexity": [{**size, "imgsz": 640, "activation_mb": 10}, {**size, "imgsz": 1280, "activation_mb": 42}],
        "inference": [
            record("ours", 640, "openvino", True, [10, 20, 40], peer="peer"),
            record("ours", 640, "torch", False, [33, 66, 44], peer="peer"),
            record("peer", 640, "torch", True, [30, 60, 40]),
            record("peer", 640, "openvino", False, [8, 16, 32]),
            record("ours", 1280, "openvino", True, [45, 90, 180], peer="peer"),
        ],
        "training": [{"model": "ours", "peer": "peer", **epochs(100, 10)}, {"model": "peer", **epochs(50, 10)}],
    }
    assert [row[2:] for row in speed_tables(results)[-1].rows] == [
        ["640 px, batch 1, openvino float32 against its default", "times as fast", "3.00", "1.00 to 3.00"],
        ["640 px, batch 1, both openvino float32", "times its time", "1.25", "1.25 to 1.25"],
        ["640 px, batch 1, both torch float32", "times its time", "1.10", "1.10 to 1.10"],
        ["1280 px, batch 1, openvino float32", "times its time", "4.50", "4.50 to 4.50"],
        ["1280 px, batch 1, torch float32", "times its activation memory", "4.20", "-"],
        ["640 px, batch 16, training", "times as fast", "2.00", "2.00 to 2.00"],
    ]


@pytest.mark.skipif(not importlib.util.find_spec("ultralytics"), reason="needs the peer extra")
def test_the_peer_runs_on_the_same_terms_and_leaves_nothing_behind(configs, scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = {path: path.stat().st_mtime_ns for path in scenes.rglob("*")}
    config = configs / "baselines/yolo11-n-obb_dior-r.py"
    results = measure_speed([config], scenes, [64], 2, 1, "torch", "float32", rounds=1, epochs=1, peer="ultralytics")
    ours, peer = results["complexity"]
    assert ours["parameters"] == peer["parameters"] and ours["gflops"] == pytest.approx(peer["gflops"], rel=0.02)
    assert [each["batch"] for each in results["inference"]] == [1, 1, 2, 2]
    for (times,) in (each["rounds"] for each in results["inference"]):
        assert times["boxes"] == 0 and 0 < times["network"] < times["total"]
    assert [(each["batch"], each["rounds"][0]["images"]) for each in results["training"]] == [(2, 4)] * 2
    assert [row[3] for row in speed_tables(results)[-1].rows].count("times as fast") == 3
    assert not any(tmp_path.iterdir()) and before == {path: path.stat().st_mtime_ns for path in scenes.rglob("*")}
