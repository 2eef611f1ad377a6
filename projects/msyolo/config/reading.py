"""Reading a config file that may inherit a shipped one, and import modules that lie beside it."""

import difflib
import importlib
import re
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from mmengine import Config
from mmengine.utils import import_modules_from_strings

from msyolo.errors import UserError

_PACKAGES = Path(__file__).resolve().parents[2]
_IN_A_WHEEL = _PACKAGES / "_msyolo/.mim/configs"
SHIPPED_CONFIGS = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else _PACKAGES.parent / "configs"
_PREFIX = "msyolo::"


def find_config(name: str | Path) -> Path:
    """The file `name`, or else the shipped config of that bare name, such as msyolo11-n_dior-r."""
    if Path(name).is_file() or len(Path(name).parts) != 1:
        return Path(name)
    folders = (folder for folder in SHIPPED_CONFIGS.iterdir() if folder.name not in ("_base_", "suites"))
    shipped = {path.stem: path for folder in folders for path in folder.glob("*.py")}
    if (stem := str(name).removesuffix(".py")) not in shipped:
        near = ", ".join(difflib.get_close_matches(stem, shipped) or ["msyolo11-n_dior-r"])
        raise UserError(f"The config {name} is not a file, nor the name of a shipped one, such as {near}.")
    return shipped[stem]


def read_config(path: str | Path) -> Config:
    """As `Config.fromfile`. A `_base_` may start with ``msyolo::``, and `custom_imports` need no PYTHONPATH."""
    folders: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        source = _with_plain_bases(Path(path).absolute(), Path(scratch), folders)
        is_copy = source.is_relative_to(scratch)
        cfg = Config.fromfile(source if is_copy else path, import_custom_modules=False)
    if is_copy:
        cfg = Config(cfg.to_dict(), cfg.text, str(path), cfg.env_variables)
    if wanted := cfg.get("custom_imports"):
        names = [wanted["imports"]] if isinstance(wanted["imports"], str) else wanted["imports"]
        folders += cfg.get("_module_folders", [])
        found = (_make_importable(name.partition(".")[0], folders) for name in names)
        if used := list(dict.fromkeys(filter(None, found))):
            cfg["_module_folders"] = used  # so that a run's own config.py finds them too
        import_modules_from_strings(**wanted)
    return cfg


def _with_plain_bases(path: Path, scratch: Path, folders: list[str]) -> Path:
    """`path`, or a copy in `scratch` whose bases are paths. `folders` gains those of the config and of its bases.

    mmengine knows `package::` only for OpenMMLab's packages, and puts what it inherits so into that package's scope.
    """
    folders.append(str(path.parent.resolve()))
    if path.suffix != ".py":
        return path
    copy = Path(tempfile.mkdtemp(dir=scratch), path.name)
    Config._substitute_predefined_vars(str(path), str(copy))
    bases, needs_copy = {}, False
    for base in Config._get_base_files(str(copy)):
        if base.startswith(_PREFIX):
            bases[base], needs_copy = SHIPPED_CONFIGS / base.removeprefix(_PREFIX), True
            if not bases[base].is_file():
                raise UserError(f"{base} is not shipped. Give one such as {_PREFIX}msyolo/msyolo11-n_dior-r.py.")
        elif (path.parent / base).is_file():
            bases[base] = _with_plain_bases(path.parent / base, scratch, folders)
            needs_copy |= bases[base].is_relative_to(scratch)
    if not needs_copy:
        return path
    written = re.compile(rf"""(['"])({"|".join(map(re.escape, bases))})\1""")
    copy.write_text(written.sub(lambda match: repr(str(bases[match[2]])), copy.read_text("utf-8")), "utf-8")
    return copy


def _make_importable(module: str, folders: list[str]) -> str | None:
    """Put the first of `folders` that holds a top-level `module` on the import path, and return it."""
    for folder in folders:
        for file in (Path(folder, module, "__init__.py"), Path(folder, f"{module}.py")):
            if not file.is_file():
                continue
            if folder not in sys.path:
                sys.path.append(folder)  # last, so that no other file in it hides a library
            importlib.invalidate_caches()
            origin = getattr(find_spec(module), "origin", None)
            if not origin or Path(origin).resolve() != file.resolve():
                raise UserError(f"{file} cannot be imported, as its name is taken by {origin}. Rename it.")
            return folder
    return None
