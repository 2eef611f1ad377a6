"""Runs that were finished elsewhere, read from the `results.json` that they went into."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msyolo.errors import UserError

from .files import read_json
from .tables import Record, finished, tables


class Earlier(NamedTuple):
    outcome: Record  # as `Run.finish` gave it
    cost: Record  # of its row


def read_earlier(paths: Iterable[str | Path]) -> dict[str, Earlier]:
    """Each run under its folder's name, which is equal only for an equal config, seed and data. The first file wins."""
    earlier: dict[str, Earlier] = {}
    for path in paths:
        try:
            results = read_json(Path(path).expanduser())
            tables(results)  # so that a damaged file is refused before any training
            runs = {run["folder"]: Earlier(run, row["cost"]) for row in finished(results) for run in row["runs"]}
        except (OSError, ValueError, RecursionError) as error:
            raise UserError(f"{path} cannot be read: {error}") from None
        except (LookupError, TypeError, AttributeError):
            raise UserError(f"{path} is not a benchmark's results.json.") from None
        if not all({"curves", "draws"} <= run.outcome.keys() for run in runs.values()):
            raise UserError(f"{path} has no bootstrap draws. Run the command that wrote it again, to add them.")
        earlier = runs | earlier
    return earlier
