"""A benchmark's tables, made from what `results.json` holds and nothing else."""

import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from msyolo.benchmark.report.markup import Table, to_csv, to_latex, to_markdown
from msyolo.scoring.table import fraction

from .files import write_text
from .suite import SCORES

Record = dict[str, Any]

_OF_TRAINING = ("epochs", "batch", "optimizer", "train_images", "tiled", "pretraining", "crop")
_SEED_LUCK = 0.03
"""How far two seeds of one model have been seen to differ, in mAP50 on HIT-UAV."""


def write_tables(results: Record, folder: str | Path) -> None:
    """Write table.md, table.tex and table.csv."""
    both = tables(results)
    write_text(Path(folder, "table.md"), "\n".join(map(to_markdown, both)))
    write_text(Path(folder, "table.tex"), "% Needs \\usepackage{graphicx}.\n" + "\n".join(map(to_latex, both)))
    write_text(Path(folder, "table.csv"), to_csv([_figures(row, results) for row in _rows(results)]))


def tables(results: Record) -> list[Table]:
    """The measured table, then the paper's own if the suite quotes one."""
    measured = chosen_columns(
        results, _header(results), [*_data_notes(results), *_row_notes(results), *_terms(results)]
    )
    return [measured, quoted_table(results["quoted"])] if results["quoted"] else [measured]


def quoted_table(quoted: Record) -> Table:
    header, *rows = quoted["table"]
    return Table("Quoted, not measured here", header, rows, [f"Source: {quoted['source']}"])


def brief_table(results: Record) -> Table:
    """The columns that fit a terminal."""
    header = ["Model", "Schedule", "Input", "mAP50", _gap_heading("mAP50"), "mAP50_95", "FPS", "Training"]
    return chosen_columns(results, header, [*_data_notes(results), *_row_notes(results)])


def finished(results: Record) -> list[Record]:
    return [row for row in _rows(results) if "runs" in row]


def mean_score(row: Record, key: str) -> float | None:
    """None also if a run lacks the score, as one from an earlier version may."""
    scores = [run["scores"] for run in row["runs"]]
    return _mean(each[key] for each in scores) if all(key in each for each in scores) else None


def chosen_columns(results: Record, header: list[str], notes: list[str]) -> Table:
    cells = (_cells(row, results) for row in _rows(results))
    return Table(results["title"], header, [[each.get(key, "-") for key in header] for each in cells], notes)


def _rows(results: Record) -> list[Record]:
    """Up to 0.5.1, a file held two values for all its runs. Here each run has its own."""
    shared = {"msyolo": results["msyolo"]}
    if seen := results["data"].get("seen_in_training"):
        shared["seen_in_training"] = seen
    return [row | {"runs": [shared | run for run in row["runs"]]} if "runs" in row else row for row in results["rows"]]


def _version(row: Record) -> str:
    return " and ".join(dict.fromkeys(run["msyolo"] for run in row["runs"]))


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _class_ap(row: Record, name: str) -> float | None:
    return _mean(run["scores"]["per_class"][name]["AP50"] for run in row["runs"])


def _training_mean(row: Record, key: str) -> float | None:
    return _mean(run["training"].get(key) for run in row["runs"])


def _figures(row: Record, results: Record) -> Record:
    """A row's unrounded figures, as means over its seeds."""
    figures = {"id": row["id"], "model": row["name"], "added": row["added"], "data": results["data"]["name"]}
    if "runs" not in row:
        return {**figures, "status": "failed"}
    training = row["runs"][0]["training"]
    return {
        **figures,
        "status": "earlier" if row.get("stale") else "done",
        "runs": len(row["runs"]),
        **{key: training.get(key) for key in _OF_TRAINING},
        "test_images": results["data"]["test_images"],
        **{key: mean_score(row, key) for key in SCORES},
        **{f"{key}_{part}": value for key, gap in row.get("gaps", {}).items() for part, value in gap.items()},
        **{f"AP50_{name}": _class_ap(row, name) for name in results["data"]["classes"]},
        **{f"training_{key}": _training_mean(row, key) for key in ("seconds", "peak_mb")},
        **row["cost"],
        "msyolo": _version(row),
    }


def _gap_heading(score: str) -> str:
    return f"{score} gap (95%)"


def _header(results: Record) -> list[str]:
    scores = []
    for key in results["scores"]:
        scores += [key, _gap_heading(key)] if any(key in row.get("gaps", {}) for row in results["rows"]) else [key]
    classes = [f"{heading} AP50" for heading in results["classes"]]
    costs = ["Params (M)", "GFLOPs", "FPS", "Peak MB", "Training"]
    return ["Model", "Schedule", "Input", "Pretraining", *classes, *scores, *costs]


def _score(row: Record, key: str) -> str:
    mean = mean_score(row, key)
    if mean is None or len(row["runs"]) == 1:
        return fraction(mean)
    return f"{mean:.3f} ± {statistics.stdev(run['scores'][key] for run in row['runs']):.3f}"


def _schedule(training: Record, available: int) -> str:
    if not training["epochs"]:
        return "unknown"
    epochs = f"{training['epochs']} epoch{'s' * (training['epochs'] != 1)}"
    if training.get("train_images", available) < available:
        epochs += f" of {training['train_images']} images"
    if training.get("crop"):
        epochs += f" in {training['crop']} px crops"
    return ", ".join(filter(None, [epochs, training["batch"] and f"batch {training['batch']}", training["optimizer"]]))


def _gap(row: Record, key: str) -> str:
    gap, margin = row["gaps"][key], 0 if row.get("gaps_cover_seeds") else _SEED_LUCK
    is_tie = gap["low"] <= 0 <= gap["high"] or abs(gap["gap"]) < margin
    return "{gap:+z.3f} ({low:+z.3f}, {high:+z.3f})".format(**gap) + " tie" * is_tie


def _cells(row: Record, results: Record) -> dict[str, str]:
    name = row["name"] + " (added)" * row["added"]
    if "runs" not in row:
        return {"Model": name, "Schedule": "FAILED"}
    training, cost, seconds = row["runs"][0]["training"], row["cost"], _training_mean(row, "seconds")
    gaps = {key: _gap(row, key) for key in row.get("gaps", {})}
    if row["id"] == results["reference"]:
        gaps = dict.fromkeys(SCORES, "reference")
    cells = {
        "Model": name + f" (earlier: {_version(row)})" * row.get("stale", False),
        "Schedule": _schedule(training, results["data"]["train_split_images"]),
        "Pretraining": training["pretraining"],
        **{f"{heading} AP50": fraction(_class_ap(row, each)) for heading, each in results["classes"].items()},
        **{key: _score(row, key) for key in SCORES},
        **{_gap_heading(key): text for key, text in gaps.items()},
    }
    if not cost:  # only its detections are known
        return cells
    return cells | {
        "Input": f"{cost['imgsz']} px" + " tiles" * training["tiled"],
        "Params (M)": f"{cost['parameters'] / 1e6:.2f}",
        "GFLOPs": f"{cost['gflops']:.{1 if cost['gflops'] >= 1 else 2}f}",
        "FPS": f"{cost['fps']:.{1 if cost['fps'] >= 1 else 2}f}",
        "Peak MB": f"{cost['peak_mb']:.0f}",
        "Training": "given" if seconds is None else tqdm.format_interval(seconds),
    }


def _data_notes(results: Record) -> list[str]:
    data = results["data"]
    images = str(data["test_images"])
    if data["test_images"] < data["test_split_images"]:
        images = f"only {images} of the {data['test_split_images']}"
    notes = [f"Data: {data['name']}. Every row is scored on {images} images of the {data['split']} split."]
    seen = {row["name"]: row["runs"][0].get("seen_in_training", 0) for row in finished(results)}
    if names := [name for name, count in seen.items() if count]:
        some = f", only for {', '.join(names)}" * (len(names) < len(seen))
        notes.append(f"Image files that are both trained on and scored, byte for byte: {max(seen.values())}{some}.")
    elif (copies := data.get("test_copies")) and data["split"] not in ("val", "test"):
        notes.append(f"Training may use {copies} of the scored images, so this is no test.")
    elif copies:
        notes.append(f"Scored images with a byte copy among the training images: {copies}. Training leaves those out.")
    return notes


def _row_notes(results: Record) -> list[str]:
    trainings = [run["training"] for row in finished(results) for run in row["runs"]]
    available, notes = results["data"]["train_split_images"], []
    if any(each.get("train_images", available) < available for each in trainings):
        notes.append(f"Where a schedule names a number of images, training saw only so many of the {available}.")
    if any(each.get("shortened") for each in trainings):
        notes.append("Schedules are shorter than the configs' own, and do not rank the methods at convergence.")
    if reused := [row["name"] for row in results["rows"] if row.get("reused")]:
        notes.append(f"Taken from earlier results, with the speed measured then: {', '.join(reused)}.")
    if any(row.get("stale") for row in results["rows"]):
        notes.append("Rows marked as earlier were not run again. That version measured them, on earlier code or terms.")
    if files := [row["name"] for row in finished(results) if not row["cost"]]:
        notes.append(f"Scored from another tool's files, with no check of what it was trained on: {', '.join(files)}.")
    notes += [f"Failed: {row['name']}. {row['failure']}" for row in results["rows"] if "failure" in row]
    if results["not_run"]:
        notes.append(f"Not run: {', '.join(results['not_run'])}.")
    return notes


def _machine_notes(rows: list[Record]) -> list[str]:
    """Speeds and times compare only within a machine, so with several, each names its rows."""
    users: dict[str, list[str]] = {}
    for row in rows:
        timer = row["cost"]["machine"]
        trainers = dict.fromkeys(run["training"].get("machine", timer) for run in row["runs"])
        for machine in trainers | {timer: None}:
            part = " (training)" if machine != timer else " (FPS)" * (machine not in trainers)
            users.setdefault(machine, []).append(row["name"] + part)
    if len(users) == 1:
        return [f"Machine: {machine}." for machine in users]
    return [f"Machine for {', '.join(names)}: {machine}." for machine, names in users.items()]


def _version_notes(rows: list[Record]) -> list[str]:
    versions = {version: [row["name"] for row in rows if _version(row) == version] for version in map(_version, rows)}
    if len(versions) == 1:
        return [f"Measured by msyolo {version}." for version in versions]
    return [f"Measured by msyolo {version}: {', '.join(names)}." for version, names in versions.items()]


def _terms(results: Record) -> list[str]:
    """What each column means."""
    rows, seeds = finished(results), ", ".join(map(str, results["seeds"]))
    timed = [row for row in rows if row["cost"]]
    compared = [row.get("gaps_cover_seeds") for row in rows if row.get("gaps")]
    trainings = [run["training"] for row in timed for run in row["runs"]]
    runtimes = dict.fromkeys(row["cost"]["runtime"] for row in timed)
    peers = {row["name"]: each for row in rows if (each := row["runs"][0]["training"].get("ultralytics"))}
    named = ", ".join(f"{heading} is {name}" for heading, name in results["classes"].items() if heading != name)
    over_seeds = f"means ± standard deviation over seeds {seeds}" if len(results["seeds"]) > 1 else f"seed {seeds}"
    notes = [
        f"Scores are fractions for the last checkpoint ({over_seeds}), under exact polygon IoU unless their name says "
        "otherwise.",
        any("seconds" in each for each in trainings) and f"Training is on the {results['data']['train_split']} split.",
        named and f"Classes: {named}.",
        compared
        and "A gap is the row's score minus the reference's, and a tie if its interval holds 0. The interval is from "
        "a paired bootstrap over the scored images"
        + (", and the spread between seeds." if any(compared) else "."),
        not all(compared)
        and f"Where it leaves out the luck of the seed, a gap under {_SEED_LUCK} is a tie too: seeds differ that much.",
        any(row["added"] for row in results["rows"]) and "Rows marked as added are not in the paper's table.",
        any("seconds" not in each for each in trainings)
        and "A given checkpoint was trained outside this benchmark. Its schedule is the one that it records.",
        peers
        and f"Trained by Ultralytics {' and '.join(dict.fromkeys(peers.values()))} with its own recipe, on the same "
        f"images, and scored as the others are: {', '.join(peers)}.",
        timed
        and "GFLOPs are twice the multiply-adds of convolutions and matrix products, on a square input. FPS is from "
        f"image to boxes at batch 1 ({', '.join(runtimes)}), and Peak MB is the memory that loading and running took. "
        "Training time is in minutes and seconds, after any hours.",
        *_machine_notes(timed),
        *_version_notes(rows),
    ]
    return [note for note in notes if isinstance(note, str) and note]
