"""What is wrong with a dataset, gathered in one pass so that the first mistake does not hide the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from msyolo.errors import UserError
from msyolo.formats.text import LineError, some

_ERRORS_SHOWN = 5


class Problem(NamedTuple):
    """An error stops training and testing; a warning does not. Warnings of one `kind` share a note."""

    level: Literal["error", "warning"]
    file: Path
    line: int | None
    message: str
    kind: str = ""

    def __str__(self) -> str:
        return str(LineError(self.file, self.line, self.message))


class Problems(list[Problem]):
    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self if problem.level == "error"]

    def error(self, file: Path, line: int | None, message: str, kind: str = "") -> None:
        self.append(Problem("error", file, line, message, kind))

    def warn(self, kind: str, file: Path, line: int | None, message: str) -> None:
        self.append(Problem("warning", file, line, message, kind))

    def attempt[Result](self, file: Path, read: Callable[..., Result], *arguments: object) -> Result | None:
        """`read(*arguments)`, or None once its error is recorded, against `file` unless it names another."""
        try:
            return read(*arguments)
        except LineError as error:
            self.error(*error.args)
        except UserError as error:
            self.error(file, None, str(error).removeprefix(f"{file}: "))
        except OSError as error:
            self.error(Path(error.filename or file), None, f"{error.strerror}.")
        return None

    def each[Item, Result](
        self, file: Path, read: Callable[[Item], Result | None], items: Iterable[Item]
    ) -> list[Result]:
        """What `read` gives for each of a file's items, without those that fail or give None."""
        return [result for item in items if (result := self.attempt(file, read, item)) is not None]

    def warnings_by_kind(self) -> dict[str, list[Problem]]:
        kinds = defaultdict(list)
        for problem in self:
            if problem.level == "warning":
                kinds[problem.kind].append(problem)
        return kinds

    def notes(self) -> list[str]:
        """One line for each kind of warning."""
        notes = []
        for kind, found in self.warnings_by_kind().items():
            places = dict.fromkeys(f"{each.file.name}:{each.line}" if each.line else each.file.name for each in found)
            notes.append(f"{kind} ({len(found)}): {some(list(places))}." if found[1:] else str(found[0]))
        return notes

    def raise_errors(self) -> None:
        if errors := self.errors:
            lines = [str(error) for error in errors[:_ERRORS_SHOWN]]
            if errors[_ERRORS_SHOWN:]:
                lines.append(f"These are {_ERRORS_SHOWN} of {len(errors):,} errors. tools/check_data.py lists all.")
            raise UserError("\n".join(lines))
