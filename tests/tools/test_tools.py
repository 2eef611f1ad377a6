"""The tools as a user runs them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / "tools"


def run(tool, *arguments, cwd, flags=(), tools=TOOLS):
    command = [sys.executable, *flags, tools / f"{tool}.py", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize("tool", sorted(path.stem for path in TOOLS.glob("*.py")))
def test_help_loads_no_torch(tool, tmp_path):
    result = run(tool, "-h", cwd=tmp_path, flags=["-X", "importtime"])
    assert result.returncode == 0 and "--gpus" not in result.stdout
    assert not any(line.endswith(" torch") for line in result.stderr.splitlines())


def test_train_then_test_print_no_noise(configs, scenes, tmp_path):
    config = configs / "hwanet/hwanet-n_nwpu.py"
    options = "--imgsz", 64, "--epochs", 1, "--local_rank=0", "--cfg-options", "optim_wrapper.dtype=float32"
    trained = run("train", config, "--data", scenes, *options, cwd=tmp_path)
    assert trained.stderr == ""
    assert [line.split()[0] for line in trained.stdout.splitlines()] == ["Recipe:", "Data:", "Epoch", "Saved"]
    tested = run("test", config, "work_dirs/hwanet-n_nwpu/last.pth", "--work-dir", "out", cwd=tmp_path)
    assert tested.stderr == ""
    assert tested.stdout.splitlines()[2].split() == ["class", "objects", "P", "R", "F1", "AP50", "AP75", "AP50_95"]
    assert list(json.loads((tmp_path / "out/metrics.json").read_text())["per_class"]) == ["plane", "ship", "vehicle"]


def test_a_wrong_path_is_one_line(configs, tmp_path):
    result = run("train", configs / "hwanet/hwanet-n_nwpu.py", "--data", "nowhere", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == f"error: The dataset folder {tmp_path / 'nowhere'} does not exist.\n"
    assert not any(tmp_path.iterdir())


def test_the_demo_compares_three_models_on_the_users_data(configs, scenes, tmp_path):
    # The demo has no option for precision, so it runs from a copy whose suite trains in float32 on any processor.
    tools = shutil.copytree(TOOLS, tmp_path / "tools")
    with (shutil.copytree(configs, tmp_path / "configs") / "suites/demo.py").open("a") as suite:
        suite.write('options["cfg_options"] = {"optim_wrapper.dtype": "float32"}\n')
    (tmp_path / "work_dirs/demo").mkdir(parents=True)
    result = run("demo", "--data", scenes, "--imgsz", 64, "--epochs", 1, cwd=tmp_path, tools=tools)
    assert (result.returncode, result.stderr) == (0, "") and "OneDL" not in result.stdout
    table = (tmp_path / "work_dirs/demo-2/table.md").read_text()
    assert "3 images of the test split" in result.stdout and "SYNTHETIC" not in table
    assert [line.split()[1] for line in table.splitlines()[4:7]] == ["YOLO11n-OBB", "MS-YOLOv11", "HWANet-OBB"]
    assert len(list(tmp_path.glob("work_dirs/demo-2/pictures/*.jpg"))) == 3 * 4
