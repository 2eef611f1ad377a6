"""Runs that were finished elsewhere, read from the `results.json` that they went into."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msyolo.errors import UserError

from .files import read_json
from .tables import Record, finished, tables


class Earlier(NamedTuple):
    outcome: Record  # as `Run.finish` gave it
    cost: Record  # of its row


def read_earlier(paths: Sequence[str | Path]) -> list[Record]:
    """What each file holds. A damaged one is refused here, before any training."""
    files = []
    for path in paths:
        try:
            results = read_json(Path(path).expanduser())
            tables(results)
            runs = runs_by_folder([results])
        except (OSError, ValueError, RecursionError) as error:
            raise UserError(f"{path} cannot be read: {error}") from None
        except LookupError, TypeError, AttributeError:
            raise UserError(f"{path} is not a benchmark's results.json.") from None
        if not all({"curves", "draws"} <= run.outcome.keys() for run in runs.values()):
            raise UserError(f"{path} has no bootstrap draws. Run the command that wrote it again, to add them.")
        files.append(results)
    return files


def runs_by_folder(files: Sequence[Record]) -> dict[str, Earlier]:
    """A folder's name is equal only for an equal config, seed, data and code. The first file wins."""
    rows = [row for results in reversed(files) for row in finished(results)]
    return {run["folder"]: Earlier(run, row["cost"]) for row in rows for run in row["runs"]}


def rows_scored_on(files: Sequence[Record], test_digest: str, title: str) -> dict[str, Record]:
    """By id, the rows that were scored on these images. A table of this `title` wins, and then the first file."""
    ranked = sorted(files, key=lambda results: results["title"] != title)
    rows = [row for results in reversed(ranked) for row in finished(results)]
    return {row["id"]: row for row in rows if all(str(run["folder"]).endswith(test_digest) for run in row["runs"])}
