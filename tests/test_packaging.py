"""Each way of installing gives a working hook and a package that mim can run; the Makefile does what it says."""

import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from msyolo import __version__

ROOT = Path(__file__).parents[1]

TOY_TOOL = """
import importlib.util, pathlib, sys
assert "_msyolo" in sys.modules and importlib.util.find_spec("msyolo.kernels.extension")
print("ran", pathlib.Path(__file__).name, *(pathlib.Path(argument).name for argument in sys.argv[1:]))
"""

# Stands in for .venv/bin/python: logs one argument per line, and fails when an argument is $FAIL_ON.
FAKE_PYTHON = """#!/bin/sh
printf '%s\\n' "$@" >> calls
for argument; do [ "$argument" != "$FAIL_ON" ] || exit 1; done
"""


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def checkout(tmp_path):
    """The real package and build files, with toy tools and a toy config."""
    folder = tmp_path / "my checkout"
    shutil.copytree(ROOT / "projects", folder / "projects", ignore=shutil.ignore_patterns("*.egg-info", "__pycache__"))
    for name in ["setup.py", "pyproject.toml", "MANIFEST.in", "constraints.txt", "LICENSE", "model-index.yml"]:
        shutil.copy(ROOT / name, folder)
    (folder / "configs" / "toys").mkdir(parents=True)
    (folder / "configs" / "toys" / "toy_config.py").touch()
    (folder / "tools").mkdir()
    for name in ["train.py", "test.py", "demo.py"]:
        (folder / "tools" / name).write_text(TOY_TOOL)
    return folder


def editable(checkout):
    return ["--editable", checkout]


def wheel(checkout):
    # `build` makes the wheel from the sdist, so this also checks MANIFEST.in.
    run(sys.executable, "-m", "build", "--no-isolation", cwd=checkout)
    return list(checkout.glob("dist/*.whl"))


def git_url(checkout):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in [["init"], ["add", "."], ["commit", "-m", "Test"]]:
        run(*git, *arguments, cwd=checkout)
    return [f"git+{checkout.as_uri()}"]


@pytest.mark.parametrize("source", [editable, wheel, git_url])
def test_mim_finds_tools_and_configs_and_the_weights_are_there(source, checkout, tmp_path):
    # A plain path in a .pth file lends our dependencies, but not our own .pth files, to the new environment.
    environment = tmp_path / "venv"
    venv.create(environment, symlinks=True)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    (site_packages / "zz_borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = environment / "bin" / "python"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *offline, *source(checkout), cwd=tmp_path)

    def mim(*arguments):
        return run(python, "-m", "mim", *arguments, cwd=tmp_path)

    assert "ran train.py toy_config.py" in mim("train", "msyolo", "toy_config.py")
    assert "ran test.py toy_config.py last.pth" in mim("test", "msyolo", "toy_config.py", "--checkpoint", "last.pth")
    assert "ran demo.py --data ships" in mim("run", "msyolo", "demo", "--data", "ships")
    shipped = run(python, "-c", "from msyolo.weights import SHIPPED; print(SHIPPED['msyolo11-n_ssdd'])", cwd=tmp_path)
    weights = Path(shipped.strip())
    assert weights.is_relative_to(tmp_path) and weights.with_name("README.md").is_file()


def test_setup_needs_nothing_but_setuptools(checkout):
    # -S leaves out the .pth files, through which this package is installed here.
    start = f"import runpy, sys; sys.path += {site.getsitepackages()}; runpy.run_path('setup.py')"
    assert run(sys.executable, "-S", "-c", start, "--version", cwd=checkout).strip() == __version__


@pytest.fixture
def make(tmp_path):
    """Run the real Makefile on a fake .venv, and return the exit status and the arguments that Python received."""
    for name in ["Makefile", ".python-version", "setup.py", "constraints.txt"]:
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".venv" / "bin").mkdir(parents=True)
    for name in ["python", "pip"]:
        (tmp_path / ".venv" / "bin" / name).write_text(FAKE_PYTHON)
        (tmp_path / ".venv" / "bin" / name).chmod(0o755)

    def make(*arguments, fail_on=""):
        (tmp_path / "calls").write_text("")
        # A bare environment, since an enclosing make passes its variables down.
        env = {"PATH": os.environ["PATH"], "FAIL_ON": fail_on}
        status = subprocess.run(["make", *arguments], cwd=tmp_path, env=env).returncode
        return status, (tmp_path / "calls").read_text().splitlines()

    return make


def test_setup_runs_again_only_when_it_has_to(make):
    assert make("setup", fail_on="install")[0] != 0
    assert ".[dev]" in make("setup")[1]
    assert make("setup") == (0, [])
    for changed in ["setup.py", "constraints.txt"]:
        assert ".[dev]" in make("setup", f"--what-if={changed}")[1]
    assert make("setup", "EXTRAS=dev,peer", fail_on=".[dev,peer]")[0] != 0
    assert ".[dev]" in make("setup")[1]


@pytest.mark.parametrize(("fail_on", "headless"), [("import cv2", True), ("", False)])
def test_setup_turns_to_headless_opencv_only_when_cv2_does_not_load(make, fail_on, headless):
    status, calls = make("setup", fail_on=fail_on)
    assert status == 0
    assert ("opencv-python-headless" in calls) == headless


def test_demo_passes_the_data_path_as_typed(make):
    make("setup")
    path = """my "ships", it's $HOME $(shell echo x) `id` #1 船"""
    assert make("demo") == (0, ["tools/demo.py"])
    assert make("demo", f"DATA={path}") == (0, ["tools/demo.py", "--data", path])


def test_no_module_imports_what_windows_lacks():
    for path in (ROOT / "projects").rglob("*.py"):
        assert not re.search(r"^(import|from) (fcntl|grp|pwd|resource|termios)\b", path.read_text("utf-8"), re.M), path
