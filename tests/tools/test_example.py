"""examples/, copied elsewhere, through every tool."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from mmengine.registry import MODELS

from msyolo import Detector
from msyolo.errors import UserError

ROOT = Path(__file__).parents[2]


def forget():
    """Be as a new process is."""
    sys.modules.pop("strip_block", None)
    MODELS.module_dict.pop("StripBlock", None)
    sys.path[:] = [each for each in sys.path if not Path(each, "strip_block.py").exists()]


def test_a_block_of_ones_own_goes_through_every_tool(run_tool, scenes, tmp_path, monkeypatch, request):
    request.addfinalizer(forget)
    shutil.copytree(ROOT / "examples", tmp_path / "my idea")
    monkeypatch.chdir(tmp_path)
    config, last, small = "my idea/strip_config.py", "run/last.pth", ("--data", scenes, "--imgsz", 64, "--epochs", 1)
    image = scenes / "test/images/test0000.png"

    def run(*arguments):
        forget()
        run_tool(*arguments)

    run("train", config, *small, "--work-dir", "run")
    run("test", "run/config.py", last, "--work-dir", "scores")
    assert "mAP50" in json.loads(Path("scores/metrics.json").read_text())
    run("predict", last, image, "--config", config, "--out", "found")
    assert list(Path("found").rglob("test0000.*"))
    run("export", last, "--config", config, "--out", "strip.onnx")

    forget()
    with pytest.raises(UserError, match=r"(?s)StripBlock.*--config"):
        Detector.load(last)
    exported = Detector.load("strip.onnx", precision="float32")(image, score_thr=0)
    assert "strip_block" not in sys.modules
    own = Detector.load(last, config=config, precision="float32")(image, score_thr=0)
    np.testing.assert_allclose(exported.scores[:5], own.scores[:5], rtol=1e-2)

    with pytest.raises(SystemExit, match="0"):
        run("benchmark", "my idea/strip_suite.py", *small, "--only", "strip", "--work-dir", "table")
    assert "With strip blocks" in Path("table/table.md").read_text()


def test_the_walk_through_shows_the_files_as_they_are():
    page = (ROOT / "docs/extending.md").read_text()
    for path in (ROOT / "examples").glob("*.py"):
        assert path.read_text().split('"""\n\n', 1)[-1] in page, path.name
