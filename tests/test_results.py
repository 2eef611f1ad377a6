"""The published tables are those of the committed result files, and those belong to the shipped suites."""

import runpy
from pathlib import Path

import pytest
import yaml

from msyolo.benchmark.files import read_json
from msyolo.benchmark.reuse import read_earlier
from msyolo.benchmark.runs import Run
from msyolo.benchmark.selection import Selection
from msyolo.benchmark.suite import load_suite
from msyolo.benchmark.tables import finished
from msyolo.formats import read_dataset

ROOT = Path(__file__).parents[1]
OPTIONS = {  # those of the commands in docs/results.md
    "ssdd-table7": {},
    "msyolo-table6": dict(imgsz=416, epochs=30),
    "hwanet-table3": dict(imgsz=416, epochs=40, batch=16),
}


def test_the_pages_and_the_model_index_are_up_to_date():
    for path, text in runpy.run_path(ROOT / "results/publish.py")["published"]().items():
        assert path.read_text(encoding="utf-8") == text, "run: python results/publish.py"


def test_the_model_index_names_files_that_exist():
    index = yaml.safe_load((ROOT / "model-index.yml").read_text())
    files = [each[key] for part in index.values() for each in part for key in {"Config", "README", "Weights"} & {*each}]
    assert files and all((ROOT / file).is_file() for file in files)
    assert {model["In Collection"] for model in index["Models"]} <= {each["Name"] for each in index["Collections"]}


@pytest.mark.parametrize("path", sorted(ROOT.glob("results/tables/*.json")), ids=lambda path: path.stem)
def test_the_published_rows_are_those_of_todays_configs(path, configs, shared_data, tmp_path):
    suite = load_suite(path.stem, configs, **OPTIONS[path.stem])
    dataset = read_dataset(shared_data / read_json(path)["data"]["name"])
    data = Selection(dataset, suite.train_split, suite.split, suite.test_images)
    done = {row["id"] for row in finished(read_json(path))}
    assert {Run(row, 0, data, tmp_path, {}).name for row in suite.rows if row.id in done} == read_earlier([path]).keys()


def test_without_haar_the_attention_matrix_has_the_size_that_the_paper_measured():
    measure = runpy.run_path(ROOT / "benchmarks/attention_memory.py")["measure"]
    without, with_haar = (measure(32, haar) for haar in (False, True))
    assert without["matrix_mb"] == 16 * with_haar["matrix_mb"] == pytest.approx(65.19, rel=0.05)
    assert 0 < with_haar["activation_mb"] < without["activation_mb"] < without["matrix_mb"]
