"""The published tables are those of the committed result files, whichever version measured them."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
_ALONE = "import runpy, sys; runpy.run_path(sys.argv[1])['measure'](16, True)"


def test_the_pages_and_the_model_index_are_up_to_date():
    for path, text in runpy.run_path(ROOT / "results/publish.py")["published"]().items():
        assert path.read_text(encoding="utf-8") == text, "run: python results/publish.py"


def test_the_model_index_names_files_that_exist():
    index = yaml.safe_load((ROOT / "model-index.yml").read_text())
    files = [each[key] for part in index.values() for each in part for key in {"Config", "README", "Weights"} & {*each}]
    assert files and all((ROOT / file).is_file() for file in files)
    assert {model["In Collection"] for model in index["Models"]} <= {each["Name"] for each in index["Collections"]}


def test_without_haar_the_attention_matrix_has_the_size_that_the_paper_measured():
    # In a process of its own, nothing else has imported what the count needs.
    subprocess.run([sys.executable, "-c", _ALONE, ROOT / "benchmarks/attention_memory.py"], check=True)
    measure = runpy.run_path(ROOT / "benchmarks/attention_memory.py")["measure"]
    without, with_haar = (measure(32, haar) for haar in (False, True))
    assert without["matrix_mb"] == 16 * with_haar["matrix_mb"] == pytest.approx(65.19, rel=0.05)
    assert 0 < with_haar["activation_mb"] < without["activation_mb"] < without["matrix_mb"]


def test_the_model_index_offers_mim_no_download_that_it_cannot_make():
    models = yaml.safe_load((ROOT / "model-index.yml").read_text())["Models"]
    assert all(model["Weights"].startswith("https://") for model in models if "Weights" in model)
