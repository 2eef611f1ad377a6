"""A suite: the rows of one table, and the terms that they share. docs/benchmark.md gives the format."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msyolo.config.reading import read_config
from msyolo.errors import UserError
from msyolo.weights import SHIPPED, locate

SCORES = (
    *("mAP50", "mAP75", "mAP50_95", "mAP50_small", "mAP50_voc07", "mAP50_probiou"),
    *("precision", "recall", "f1", "mAP50_voc07_all"),
)


@dataclass(frozen=True)
class Row:
    """One detector. An option that is None is left to its config.

    `kind` is the key that the suite gives `config` under. For "ultralytics" it is a model's bare name or the absolute
    path of its weights, and for "predictions" a folder of Task1 files.
    """

    id: str
    name: str
    config: Path
    added: bool = False
    checkpoint: Path | None = None
    imgsz: int | None = None
    epochs: int | None = None
    batch: int | None = None
    crop: int | None = None
    train_images: int | None = None
    cfg_options: dict[str, Any] = field(default_factory=dict)
    kind: str = "config"
    args: dict[str, Any] = field(default_factory=dict)  # for Ultralytics' trainer
    device: str | None = None

    @property
    def is_trained_here(self) -> bool:
        return not self.checkpoint and self.kind != "predictions"


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    rows: list[Row]
    reference: str
    scores: Sequence[str] = ("mAP50", "mAP75", "mAP50_95")
    classes: dict[str, str] = field(default_factory=dict)  # column heading to class name
    seeds: Sequence[int] = (0,)
    train_split: str = "train"
    split: str | None = None
    test_images: int | None = None
    quoted: dict[str, Any] | None = None

    def check_ids(self, ids: Sequence[str]) -> None:
        known = [row.id for row in self.rows]
        if unknown := [each for each in ids if each not in known]:
            raise UserError(f"The suite {self.name} has no row {unknown[0]!r}. Its rows are {', '.join(known)}.")


Rule = tuple[str, Callable[[Any], Any]]


def _all_of(kinds: Any, check: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: isinstance(value, kinds) and len(value) > 0 and all(map(check, value))


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_quotation(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() == {"source", "table"}
        and _is_text(value["source"])
        and _all_of(list | tuple, _all_of(list | tuple, _is_text))(value["table"])
        and len({len(line) for line in value["table"]}) == 1
    )


_TEXT: Rule = "text", _is_text
_COUNT: Rule = "a whole number from 1", lambda value: type(value) is int and value > 0
_DICT: Rule = "a dict", lambda value: isinstance(value, dict) and all(map(_is_text, value))
_OPTIONS = {**dict.fromkeys(["imgsz", "epochs", "batch", "crop", "train_images"], _COUNT), "cfg_options": _DICT}
_ROW: dict[str, Rule] = {
    **dict.fromkeys(["name", "config", "ultralytics", "predictions", "checkpoint"], _TEXT),
    "args": _DICT,
    "added": ("True or False", lambda value: isinstance(value, bool)),
    **_OPTIONS,
}
# The keys that each kind of row takes, besides its name and `added`.
_KINDS = {
    "config": {"checkpoint", *_OPTIONS},
    "ultralytics": {"args", *_OPTIONS} - {"cfg_options", "crop"},
    "predictions": set(),
}
_PEER_NAME = r"yolov?\d+[a-z]{1,2}(-(obb|p2|p6))?(\.pt)?"
# These would change which images Ultralytics sees, which weights are scored, or what it downloads.
_FIXED_ARGS = {
    *("data", "fraction", "classes", "single_cls", "split", "val", "patience", "time", "save", "resume", "plots"),
    *("model", "task", "mode", "cfg", "pretrained", "distill_model", "project", "name", "save_dir", "exist_ok"),
    *("imgsz", "epochs", "batch", "seed", "device"),
}
_SUITE: dict[str, Rule] = {
    **dict.fromkeys(["title", "reference", "train_split", "split"], _TEXT),
    **dict.fromkeys(["rows", "options"], _DICT),
    "scores": (f"a list from {', '.join(SCORES)}", _all_of(list | tuple, SCORES.__contains__)),
    "classes": ("a dict of class names", lambda value: _DICT[1](value) and all(map(_is_text, value.values()))),
    "seeds": ("a list of whole numbers", _all_of(list | tuple, lambda seed: type(seed) is int and 0 <= seed < 2**31)),
    "test_images": _COUNT,
    "quoted": ("dict(source=TEXT, table=[[TEXT, ...], ...]) with lines of one length", _is_quotation),
}


def load_suite(name: str | Path, configs: Path, checkpoints: Sequence[tuple[str, str]] = (), **overrides: Any) -> Suite:
    """Read a suite file, or the one of this name under `configs`. `overrides` that are not None win over the file."""
    path = Path(name) if Path(name).is_file() else configs / "suites" / f"{name}.py"
    if not path.is_file():
        shipped = ", ".join(sorted(each.stem for each in (configs / "suites").glob("*.py")))
        raise UserError(f"The suite {name} is not a file, nor one of {shipped}.")
    try:
        written = read_config(path).to_dict()
    except Exception as error:  # a suite is a program, so it can raise anything
        raise UserError(f"The suite {path} cannot be read: {type(error).__name__}: {error}") from None
    if not written.get("rows"):
        raise UserError(f'{path} is not a suite. A suite has rows = {{"my-row": dict(config="my_config.py")}}.')
    overrides = {key: value for key, value in overrides.items() if value is not None}
    forced = {key: overrides.pop(key) for key in (*_OPTIONS, "device") if key in overrides}
    terms = _checked({key: value for key, value in written.items() if not key.startswith("_")}, _SUITE, str(path))
    shared = _checked(terms.pop("options", {}), _OPTIONS, f"{path}, options")
    rows = [
        replace(_row(key, entry, shared, path, configs), **forced)
        for key, entry in terms.pop("rows").items()
        if entry is not None  # an inheriting suite drops a row this way
    ]
    if not rows:
        raise UserError(f"{path} drops every row.")
    suite = Suite(name=path.stem, rows=rows, **{"title": path.stem, "reference": rows[0].id, **terms, **overrides})
    given = {key: locate(Path(file).expanduser()) for key, file in checkpoints}
    suite.check_ids([suite.reference, *given])
    rows = [replace(row, checkpoint=given.get(row.id, row.checkpoint)) for row in rows]
    for row in rows:
        if row.checkpoint and row.kind != "config":
            raise UserError(f"The row {row.id} has no config, so it takes no checkpoint.")
        if row.checkpoint and not row.checkpoint.is_file():
            raise UserError(f"The checkpoint {row.checkpoint}, for the row {row.id}, is not a file.")
    return replace(suite, rows=rows, seeds=list(dict.fromkeys(suite.seeds)))


def _checked(entries: Any, rules: Mapping[str, Rule], where: str) -> dict[str, Any]:
    """The entries that are not None. A misspelt one would silently change the table, so it is refused."""
    if not isinstance(entries, dict):
        raise UserError(f"{where} must be a dict, not {entries!r:.80}.")
    for key, value in entries.items():
        if key not in rules:
            raise UserError(f"{where}: {key} is not one of {', '.join(rules)}.")
        expected, fits = rules[key]
        if value is not None and not fits(value):
            raise UserError(f"{where}: {key} must be {expected}, not {value!r:.80}.")
    return {key: value for key, value in entries.items() if value is not None}


def _other_source(kind: str, text: str, beside: Path, where: str) -> Path:
    local = (beside / Path(text).expanduser()).absolute()
    if kind == "predictions":
        if not local.is_dir():
            raise UserError(f"{where}: {local} is not a folder. Give the one that holds Task1_<class>.txt.")
        return local
    if local.suffix == ".pt" and local.is_file():
        return local
    if not re.fullmatch(_PEER_NAME, text):
        raise UserError(f"{where}: {text!r} is neither a detector's name, such as yolo11n-obb, nor a .pt file.")
    return Path(text)


def _row(key: str, entry: Any, shared: dict[str, Any], path: Path, configs: Path) -> Row:
    where = f"{path}, row {key!r}"
    if not re.fullmatch(r"\w[\w.+-]{0,59}", key):
        raise UserError(f"{where}: a row's key takes up to 60 letters, digits and _.+-. Put other text in its name.")
    own = _checked(entry, _ROW, where)
    kind = next((each for each in _KINDS if each in own), None)
    if kind is None:
        raise UserError(f"{where} has no config. Give one, or else ultralytics or predictions.")
    if others := own.keys() - {kind, "name", "added", *_KINDS[kind]}:
        raise UserError(f"{where}: {min(others)} does not go with {kind}.")
    if kind != "config":
        if fixed := own.get("args", {}).keys() & _FIXED_ARGS:
            raise UserError(f"{where}: the benchmark sets {min(fixed)} itself, so args cannot.")
        source = _other_source(kind, own.pop(kind), path.parent, where)
        taken = {name: value for name, value in shared.items() if name in _KINDS[kind]}
        return Row(key, **{"name": key, **taken, **own}, config=source, kind=kind)
    beside, shipped = (folder / Path(own["config"]).expanduser() for folder in (path.parent, configs))
    own["config"] = shipped if shipped.is_file() and not beside.is_file() else beside
    if "checkpoint" in own:
        file = path.parent / Path(own["checkpoint"]).expanduser()
        own["checkpoint"] = file if file.is_file() else SHIPPED.get(own["checkpoint"], file)
    own["cfg_options"] = shared.get("cfg_options", {}) | own.get("cfg_options", {})
    return Row(key, **{"name": key, **shared, **own})
