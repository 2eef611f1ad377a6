"""A digest of the code that a config and some entry points reach, ours and the user's.

It is read from the files and never from `sys.modules` or a registry. Those hold what this process imported earlier:
perhaps an older copy, or a class that another row's module registered in the place of ours.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path

from mmengine.config.utils import MODULE2PACKAGE

from msyolo.errors import UserError

from .files import digest
from .outline import ON_IMPORT, Chain, Outline, outline, summary

_OPENMMLAB = ("mmcv", "mmdet", "mmengine", "mmrotate")
# These belong to the machine. Counting their versions would bar every row from another one.
_PLATFORM = {*sys.stdlib_module_names, "cv2", "numpy", "torch", "torchvision"}
_NOT_FOLLOWED = {"msyolo", "__main__", *_OPENMMLAB, *_PLATFORM}
_distributions = cache(packages_distributions)


def code_digest(
    ours: Mapping[str, bytes], entries: Iterable[str], names: Iterable[str], imports: Sequence[str], idle: Sequence[str]
) -> str:
    """A digest that changes with any top-level definition in reach.

    Args:
        ours: This package's files, as `our_sources` gives them.
        entries: Dotted names of functions, or of whole modules.
        names: The strings in a config. Any of them may name a registered class.
        imports: The modules that the config imports, or dotted names in them.
        idle: Our packages and registered classes that the entries mention, but that cannot change their result.
    """
    reach = _Reach(ours, imports, tuple(f"{name}." for name in idle))
    for entry in entries:
        top, *chain = entry.split(".")
        reach.pending.append((top, tuple(chain), ""))
    for name in names:
        reach.add_registered(name, "")
    return digest([sorted(reach.finish()), [import_module(name).__version__ for name in _OPENMMLAB]])


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "msyolo"


class _Reach:
    def __init__(self, ours: Mapping[str, bytes], imports: Sequence[str], idle: tuple[str, ...]) -> None:
        self.pending: list[tuple[str, Chain, str]] = []  # a module, a dotted name in it, and the module that uses it
        self._ours, self._idle, self._imported = ours, idle, {name.partition(".")[0] for name in imports}
        self._found: set[str] = set()
        self._roots = cache(self._locate)
        self._outlines: dict[str, Outline | None] = {}
        self._registered: dict[str, list[tuple[str, str]]] = {}
        for path, source in ours.items():
            if b"register_module" in source:
                self._read(path.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
        for module in imports:
            self._read(module)

    def add_registered(self, name: str, user: str) -> None:
        scope, _, bare = name.rpartition(".")
        for module, definition in self._registered.get(bare, ()):
            if not _is_ours(module) or (scope in ("", "msyolo") and f"{bare}." not in self._idle):
                self.pending.append((module, (definition,), user))

    def finish(self) -> set[str]:
        seen = set()
        while self.pending:
            module, chain, user = self.pending.pop()
            # A model that calls into an idle package does use it, and so may the user's code.
            may_idle = _is_ours(user) and not f"{user}.".startswith(("msyolo.models.", *self._idle))
            if may_idle and ".".join([module, *chain, ""]).startswith(self._idle):
                continue
            if (module, chain) not in seen:
                seen.add((module, chain))
                self._follow(module, chain)
        return self._found

    def _follow(self, module: str, chain: Chain) -> None:
        code = self._read(module)
        if not chain:  # the module itself is passed around, so any of it may be used
            self.pending += [(module, (name,), module) for name in (*code.statements, *code.imports)] if code else []
            return
        name, rest = chain[0], chain[1:]
        if name.isidentifier() and self._source(f"{module}.{name}"):
            self.pending.append((f"{module}.{name}", rest, module))
        if code is None:
            return
        self.pending.append((module, (ON_IMPORT,), module))
        self.pending += [(other, chain, module) for other, _ in code.imports.get("*", ())]
        for other, start in code.imports.get(name, ()):
            self._found.add(f"{module}.{name} is {other} {start}")
            if _is_ours(other) or not _is_ours(module):  # the libraries that we use belong to the machine, too
                self.pending.append((other, start + rest, module))
        for number, statement in enumerate(code.statements.get(name, ())):
            found = summary(statement)
            self._found.add(f"{module}.{name} {number} {found.text}")
            for used, is_compared in found.references:
                if not (is_compared and used[-1] in self._registered):
                    self.pending.append((module, () if used[0] in ("globals", "eval") else used, module))
            for string in found.strings:
                # Our code builds a class only by its scoped name, which an f-string may put together.
                if not _is_ours(module) or string.startswith("msyolo.") or "msyolo." in found.strings:
                    self.add_registered(string, module)

    def _read(self, module: str) -> Outline | None:
        """Note what the module registers. If it is the user's, also take in all that importing it does."""
        if module in self._outlines:
            return self._outlines[module]
        self._outlines[module] = None
        if not _is_ours(module) and (parent := module.rpartition(".")[0]):
            self._read(parent)
        if not (source := self._source(module)):
            return None
        try:
            code = self._outlines[module] = outline(*source)
        except (SyntaxError, ValueError, ImportError) as error:
            raise UserError(f"The module {module} cannot be read: {error}") from None
        for name, definition in code.registered.items():
            self._registered.setdefault(name, []).append((module, definition))
        if not _is_ours(module):
            self.pending += [(module, (name,), module) for name in code.acting]
            self.pending += [(other, (), module) for other in code.loaded]
            for other in code.modules | code.loaded:
                self._read(other)
        return code

    def _source(self, module: str) -> tuple[bytes, str] | None:
        """The module's text and package, or None if it is a library's or does not exist."""
        top, path = module.partition(".")[0], module.replace(".", "/")
        for file, package in ((f"{path}/__init__.py", module), (f"{path}.py", module.rpartition(".")[0])):
            if file in self._ours:
                return self._ours[file], package
            for root in self._roots(top):
                if (root / file).is_file():
                    return (root / file).read_bytes(), package
        return (b"", module) if any((root / path).is_dir() for root in self._roots(top)) else None

    def _locate(self, top: str) -> list[Path]:
        """The folders that hold a top-level module of the user's. A library has none, and counts by its version."""
        if top in _NOT_FOLLOWED or not top.isidentifier() or not (spec := find_spec(top)):
            return []
        roots = [Path(each).parent for each in spec.submodule_search_locations or [spec.origin or ""]]
        if top in MODULE2PACKAGE or any(root.name in ("site-packages", "dist-packages") for root in roots):
            owners = set(_distributions().get(top, ()))
            named = {owner for each in self._imported - {*MODULE2PACKAGE} for owner in _distributions().get(each, ())}
            if owners and not owners & named:
                self._found |= {f"{owner} {version(owner)}" for owner in owners}
                return []
        return roots
