"""Write the tables of docs/results.md and README.md, and model-index.yml, from the result files in this folder."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from msyolo.benchmark.files import read_json
from msyolo.benchmark.report.markup import Table, markdown_body
from msyolo.benchmark.speed.tables import median, ratio
from msyolo.benchmark.suite import load_suite
from msyolo.benchmark.tables import Record, chosen_columns, finished, mean_score, tables
from msyolo.weights import SHIPPED

ROOT = Path(__file__).resolve().parents[1]
_HEADLINE = ["Model", "Pretraining", "mAP50", "mAP50_95", "Params (M)", "GFLOPs"]
_OMITTED = ("Input", "mAP75", "mAP50_small gap (95%)", "FPS", "Peak MB")
_KEPT_NOTES = ("Machine", "Measured by", "Not run")
_INDEXED = ("mAP50", "mAP75", "mAP50_95")
_FAMILIES = {"msyolo-plus": "MS-YOLO+", "msyolo": "MS-YOLOv11", "hwanet": "HWANet"}  # by how a config's name starts


def _read(name: str) -> Any:
    return read_json(ROOT / "results" / f"{name}.json")


def _measured(suite: str) -> Table:
    """The page defines the columns once, so of the notes only those on this table's runs are kept."""
    results = _read(f"tables/{suite}")
    whole = tables(results)[0]
    header = [each for each in whole.header if each not in _OMITTED and not each.endswith(" AP50")]
    return chosen_columns(results, header, [note for note in whole.notes if note.startswith(_KEPT_NOTES)])


def _headline(suite: str) -> Table:
    return chosen_columns(_read(f"tables/{suite}"), _HEADLINE, [])


def _speed(suite: str) -> Table:
    """The suite's rows in each runtime, from the runs of tools/speed.py in which they took turns."""
    chosen = load_suite(suite, ROOT / "configs")
    runs = [read_json(path) for path in sorted(ROOT.glob("results/speed/turns-*.json"))]
    reference = next(row for row in chosen.rows if row.id == chosen.reference)
    header, lines = ["Model", "Params (M)", "GFLOPs"], []
    for run in runs:
        runtime = run["inference"][0]["runtime"]
        header += [f"FPS, {runtime}", f"Times as fast, {runtime}"]
    for row in chosen.rows:
        size = _named(runs[0]["complexity"], row.config)
        line = [row.name, f"{size['parameters'] / 1e6:.2f}", f"{size['gflops']:.2f}"]
        for run in runs:
            own, other = (_named(run["inference"], each.config) for each in (row, reference))
            speed = "reference" if row is reference else "{} ({})".format(*ratio(other, own, "total"))
            line += [f"{1000 / median(own, 'total'):.1f}", speed]
        lines.append(line)
    return Table("", header, lines, [f"Machine: {runs[0]['machine']}."])


def _named(records: list[Record], config: Path) -> Record:
    return next(record for record in records if record["model"] == config.stem)


def _attention_memory(name: str) -> Table:
    records = _read(f"speed/{name}")
    header = ["Input", "Haar", "Measured, whole block (MB)", "Computed, N x N weights alone (MB)"]
    lines = [
        [
            "{channels} x {side} x {side}".format(**each),
            "yes" if each["haar"] else "no",
            *(f"{each[key]:,.1f}" for key in ("activation_mb", "matrix_mb")),
        ]
        for each in records
    ]
    return Table("", header, lines, [])


_KINDS = {
    "measured": _measured,
    "headline": _headline,
    "speed": _speed,
    "memory": _attention_memory,
}


def _filled(page: str) -> str:
    """The page with a table between each `<!-- KIND NAME -->` and its `<!-- end -->`."""

    def block(match: re.Match[str]) -> str:
        return f"<!-- {match[1]} {match[2]} -->\n\n{markdown_body(_KINDS[match[1]](match[2]))}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) ([\w-]+) -->.*?<!-- end -->", block, page, flags=re.DOTALL)


def _family(name: str) -> str:
    return next((family for start, family in _FAMILIES.items() if name.startswith(start)), "Baselines")


def _models() -> Iterator[Record]:
    for path in sorted(ROOT.glob("results/tables/*.json")):
        results = read_json(path)
        if results["data"]["split"] != "test":
            continue
        configs = {row.id: row.config for row in load_suite(path.stem, ROOT / "configs").rows}
        for row in (row for row in finished(results) if configs.get(row["id"], ROOT).suffix == ".py"):
            name, training = f"{row['id']}_{results['data']['name']}", row["runs"][0]["training"]
            crop = training.get("crop")
            yield {
                "Name": f"{name}_{row['cost']['imgsz']}px_{training['epochs']}e" + (f"_crop{crop}" if crop else ""),
                "In Collection": _family(row["id"]),
                "Config": configs[row["id"]].relative_to(ROOT).as_posix(),
                "Metadata": {
                    "Training Data": results["data"]["name"],
                    "Epochs": training["epochs"],
                    "Batch Size": training["batch"],
                    "Pretraining": training["pretraining"],
                    **({"Crop": crop} if crop else {}),
                    "Parameters": row["cost"]["parameters"],
                    "FLOPs": round(row["cost"]["gflops"] * 1e9),
                },
                "Results": [
                    {
                        "Task": "Object Detection",
                        "Dataset": results["data"]["name"],
                        "Metrics": {key: round(mean_score(row, key) or 0, 3) for key in _INDEXED},
                    }
                ],
            }


def _shipped() -> Iterator[Record]:
    for name, path in SHIPPED.items():
        yield {
            "Name": name,
            "In Collection": _family(name),
            "Config": next(ROOT.glob(f"configs/*/{name}.py")).relative_to(ROOT).as_posix(),
            "README": path.with_name("README.md").relative_to(ROOT).as_posix(),
        }


def _model_index() -> str:
    papers = [{"Name": family, "README": "docs/models.md"} for family in _FAMILIES.values()]
    index = {
        "Collections": [*papers, {"Name": "Baselines", "README": "docs/baselines.md"}],
        "Models": list({model["Name"]: model for model in (*_shipped(), *_models())}.values()),  # tables share rows
    }
    heading = "# Written by results/publish.py. Scores are fractions, on the terms in docs/results.md.\n"
    return heading + yaml.safe_dump(index, sort_keys=False, width=120)


def published() -> dict[Path, str]:
    """What each generated file must hold."""
    pages = {path: _filled(path.read_text(encoding="utf-8")) for path in (ROOT / "README.md", ROOT / "docs/results.md")}
    return {**pages, ROOT / "model-index.yml": _model_index()}


if __name__ == "__main__":
    for file, text in published().items():
        file.write_text(text, encoding="utf-8")
