"""Running a suite, from the arguments of `tools/benchmark.py`."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msyolo import __version__
from msyolo.benchmark.report.markup import to_text
from msyolo.benchmark.report.page import write_report
from msyolo.benchmark.report.pictures import draw_labels
from msyolo.errors import UserError
from msyolo.files import check_outside
from msyolo.formats import Dataset, read_dataset
from msyolo.formats.classes import Classes
from msyolo.inference.backends.choice import find_device
from msyolo.scoring.bootstrap import gap_interval

from .files import in_use, write_json
from .isolation import JobError
from .peer.runs import RUNS
from .reuse import read_earlier, rows_scored_on, runs_by_folder
from .runs import Run
from .selection import Selection
from .suite import Row, Suite, load_suite
from .tables import Record, brief_table, mean_score, write_tables
from .timing import square_images

_ALL_CLASSES_UP_TO = 5


def run_benchmark(
    configs: Path, suite: str, data: str, work_dir: str | None, only: Sequence[str] | None, retime: bool, **options: Any
) -> bool:
    """Whether every row finished. `options` are those of `load_suite`, and the lists `classes` and `reuse`."""
    names, earlier = options.pop("classes") or [], read_earlier(options.pop("reuse"))
    chosen = load_suite(suite, configs, classes={name: name for name in names} or None, **options)
    chosen.check_ids(only or ())
    find_device(options.get("device") or "cpu")
    dataset = read_dataset(data)
    known = Classes(dataset.classes)
    if unknown := [name for name in names if known.find(name) is None]:
        raise UserError(f"The data has no class {unknown[0]!r}. Its classes are {', '.join(dataset.classes)}.")
    out = Path(work_dir or Path("work_dirs", f"{chosen.name}-{dataset.name}"))
    return Comparison(chosen, dataset, out, earlier=earlier).run(only, retime)


class Comparison:
    """The rows of `suite` on `dataset`, with everything written under `out`. `name` is the data's in the tables.

    `earlier` holds other results. A run in them stands in for an equal one that is not finished here.
    """

    def __init__(
        self, suite: Suite, dataset: Dataset, out: Path, name: str | None = None, earlier: Sequence[Record] = ()
    ) -> None:
        check_outside(out / "pictures", *dataset.folders)
        self._suite, self._out, self._name = suite, out, name or dataset.name
        self._data = Selection(dataset, suite.train_split, suite.split, suite.test_images)
        self._images = square_images(self._data.inputs)
        self._records: dict[str, Record] = {}
        self._pictured: dict[str, Path] = {}  # the folder with each row's pictures
        self._earlier = runs_by_folder(earlier)
        self._earlier_rows = rows_scored_on(earlier, self._data.test_digest, suite.title)

    def run(self, only: Sequence[str] | None = None, retime: bool = False) -> bool:
        """Finish the rows in `only`, or all, and write the tables after each. Rows finished earlier are shown too.

        Returns whether none failed.
        """
        suite = self._suite
        ready = [row for row in suite.rows if self._is_finished(row)]
        missing = [row for row in suite.rows if row not in ready and (not only or row.id in only)]
        kept = [row for row in suite.rows if row not in ready + missing and row.id in self._earlier_rows]
        if self._earlier and not (kept or any(run.name in self._earlier for row in ready for run in self._runs(row))):
            print("No whole row is reused: none has the same config, options, seeds, data and code.", file=sys.stderr)
        for row in kept:
            measured = {key: self._earlier_rows[row.id][key] for key in ("runs", "cost")}
            self._records[row.id] = {"id": row.id, "name": row.name, "added": row.added, "stale": True, **measured}
        for row in ready:
            self._add(row, retime)
        # The reference goes first, so that a table cut short has its gaps.
        for row in sorted(missing, key=lambda row: row.id != suite.reference):
            self._add(row, retime)
            with in_use(self._out):
                self._write_tables()
        with in_use(self._out):
            results = self._write_tables()
            self._write_report(results)
        print(f"\n{to_text(brief_table(results))}\n")
        print(f"Open {self._out / 'report.html'}. Beside it are table.md, .csv and .tex, results.json and pictures/.")
        return not any("failure" in row for row in results["rows"])

    def _runs(self, row: Row) -> list[Run]:
        seeds = self._suite.seeds if row.is_trained_here else self._suite.seeds[:1]
        return [RUNS[row.kind](row, seed, self._data, self._out, self._earlier) for seed in seeds]

    def _is_finished(self, row: Row) -> bool:
        try:
            return all(run.is_finished for run in self._runs(row))
        except UserError:  # its turn will report this
            return False

    def _add(self, row: Row, retime: bool) -> None:
        record: Record = {"id": row.id, "name": row.name, "added": row.added}
        self._records[row.id] = record
        try:
            runs, outcomes = self._runs(row), []
            for run in runs:
                if not run.is_finished:
                    print(f"\n{row.name}" + f", seed {run.seed}" * (len(runs) > 1), flush=True)
                outcomes.append(run.finish())
            timed = next((run for run in runs if not run.reused), runs[0])
            cost = timed.cost(row.imgsz or outcomes[0]["training"]["imgsz"], self._images, retime)
            if timed.reused:
                record["reused"] = True
            else:
                self._pictured[row.id] = timed.tested
        except UserError as error:
            print(f"\n{row.name} failed: {error}", file=sys.stderr, flush=True)
            unusable = "Ultralytics is not installed." if row.kind == "ultralytics" else "Its config cannot be used."
            record["failure"] = error.summary if isinstance(error, JobError) else unusable
        else:
            record.update(runs=outcomes, cost=cost)

    def _add_gaps(self) -> None:
        done = {key: record for key, record in self._records.items() if "runs" in record}
        reference = done.pop(self._suite.reference, {})
        for record in done.values() if reference else ():
            sides = reference, record
            record.update(gaps={}, gaps_cover_seeds=all(len(side["runs"]) > 1 for side in sides))
            for score in reference["runs"][0]["draws"]:
                draws = [[run["draws"].get(score) for run in side["runs"]] for side in sides]
                if all(map(all, draws)) and (interval := gap_interval(*draws)):
                    theirs, ours = (mean_score(side, score) or 0 for side in sides)
                    record["gaps"][score] = {"gap": ours - theirs, "low": interval[0], "high": interval[1]}

    def _class_columns(self) -> dict[str, str]:
        """The suite's columns that this data has. With none of them, a dataset of few classes shows all."""
        classes = self._data.dataset.classes
        known = Classes(classes)
        found = {heading: known.find(name) for heading, name in self._suite.classes.items()}
        chosen = {heading: classes[index] for heading, index in found.items() if index is not None}
        return chosen or ({name: name for name in classes} if 1 < len(classes) <= _ALL_CLASSES_UP_TO else {})

    def _write_tables(self) -> Record:
        self._add_gaps()
        suite, data = self._suite, self._data
        limits = {row.train_images if row.is_trained_here else None for row in suite.rows}
        results = {
            "msyolo": __version__,
            "title": suite.title,
            "data": {
                "name": self._name,
                "classes": list(data.dataset.classes),
                "train_split": data.train_split,
                "train_split_images": len(data.trainable),
                "split": data.split,
                "test_split_images": data.split_size,
                "test_images": len(data.scored),
                "test_copies": max(map(data.seen_in_training, limits)),
            },
            "seeds": list(suite.seeds),
            "reference": suite.reference,
            "scores": list(suite.scores),
            "classes": self._class_columns(),
            "rows": [self._records[row.id] for row in suite.rows if row.id in self._records],
            "not_run": [row.name for row in suite.rows if row.id not in self._records],
            "quoted": suite.quoted,
        }
        (self._out / "report.html").unlink(missing_ok=True)  # it would contradict the new tables
        write_json(self._out / "results.json", results)
        write_tables(results, self._out)
        return results

    def _write_report(self, results: Record) -> None:
        folder, shown = self._out / "pictures", [self._data.scenes[index] for index in self._data.shown]
        folder.mkdir(exist_ok=True)
        numbers = range(1, len(shown) + 1)
        labelled = [folder / f"labels_{number}.jpg" for number in numbers]
        for scene, path in zip(shown, labelled, strict=True):
            draw_labels(scene, self._data.dataset.classes, path)
        strips = [("Labels", labelled)]
        for row in self._suite.rows:
            if tested := self._pictured.get(row.id):
                copies = [folder / f"{row.id}-{number}.jpg" for number in numbers]
                for number, path in zip(numbers, copies, strict=True):
                    shutil.copyfile(tested / f"picture-{number}.jpg", path)
                strips.append((row.name, copies))
        write_report(self._out / "report.html", results, [scene.sample.name for scene in shown], strips)
