import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TOOL = str(Path(__file__).parents[2] / "tools/check_data.py")


@pytest.fixture
def run(run_tool, monkeypatch, tmp_path, capsys):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        with pytest.raises(SystemExit) as stop:
            run_tool("check_data", *arguments)
        return stop.value.code, capsys.readouterr().out

    return run


def test_a_sound_dataset(run, scenes, tmp_path):
    status, text = run(scenes)
    assert status == 0 and "Format: dota" in text and "Errors: 0" in text
    assert [path.name for path in (tmp_path / "work_dirs/check_data").iterdir()] == [f"{scenes.name}.png"]


def test_an_error_gives_status_1_and_still_only_json(run, scenes, tmp_path):
    label_file = next(shutil.copytree(scenes, tmp_path / "set").rglob("*.txt"))
    label_file.write_text("\nwhat")
    status, text = run("set", "--json")
    report = json.loads(text)
    errors = [(each["file"], each["line"]) for each in report["problems"] if each["level"] == "error"]
    assert (status, report["images"], errors) == (1, 7, [(str(label_file), 2)])
    status, text = run("gone", "--json")
    assert (status, json.loads(text).keys()) == (1, report.keys())


def test_the_check_loads_no_torch(scenes, tmp_path):
    command = [sys.executable, "-X", "importtime", TOOL, scenes]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0 and not any(line.endswith(" torch") for line in result.stderr.splitlines())
