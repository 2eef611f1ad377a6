"""A Python module as its top-level definitions, read without running it."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import resolve_name
from typing import Any

Chain = tuple[str, ...]  # a.b.c
ON_IMPORT = ""  # stands for the name of the statements that act when the module is imported
_NOT_RUN = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")


class Outline:
    """What `source`, a module in `package`, defines and imports.

    Attributes:
        statements: Those that define each name.
        imports: For each name that an import binds anywhere in the module, or "*": the module, and the name in it.
        modules: All that it may import.
        loaded: Those that it names to `import_module`.
        registered: For each name that it gives to a registry, the name that it defines.
        acting: The definitions that may also change something else, as `register_module(force=True)` does.
    """

    def __init__(self, source: bytes, package: str) -> None:
        self.statements: dict[str, list[ast.stmt]] = defaultdict(list)
        self.imports: dict[str, list[tuple[str, Chain]]] = defaultdict(list)
        self.modules: set[str] = set()
        self.loaded: set[str] = set()
        self.registered: dict[str, str] = {}
        self.acting = {ON_IMPORT}
        tree = ast.parse(source)
        for node in ast.walk(tree):
            self._read_import(node, package)
        for statement in filter(_runs, tree.body):
            if not isinstance(statement, ast.Import | ast.ImportFrom):
                self._read_definition(statement)

    def _read_import(self, node: ast.AST, package: str) -> None:
        match node:
            case ast.Import(names):
                for alias in names:
                    top = alias.name.partition(".")[0]
                    self.imports[alias.asname or top].append((alias.name if alias.asname else top, ()))
                    self.modules.add(alias.name)
            case ast.ImportFrom(written, names, level):
                module = resolve_name("." * level + (written or ""), package)
                for alias in names:
                    self.imports[alias.asname or alias.name].append((module, (alias.name,)))
                    self.modules |= {module, f"{module}.{alias.name}"}
            case ast.Call(ast.Name("import_module") | ast.Attribute(_, "import_module"), [ast.Constant(str(name)), *_]):
                self.loaded.add(resolve_name(name, package))
            case ast.keyword("locations", value):  # a registry imports these
                self.modules |= Summary(value).strings

    def _read_definition(self, statement: ast.stmt) -> None:
        name = ON_IMPORT
        calls: list[ast.expr] = []
        match statement:
            case ast.FunctionDef(name) | ast.ClassDef(name):
                calls = statement.decorator_list
            case ast.TypeAlias(ast.Name(name)):
                pass
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
            case ast.Expr(value):
                calls = [value]
        self.statements[name].append(statement)
        for call in calls:
            text = ast.unparse(call)
            if ".register_module(" in text:
                self.registered |= dict.fromkeys(filter(None, [name, *Summary(call).strings]), name)
            if ".register_module(" not in text or "force" in text:
                self.acting.add(name)


outline = lru_cache(maxsize=1024)(Outline)


def _runs(node: Any) -> bool:
    """False for a docstring, and for a block that only a type checker or a script's start enters."""
    if isinstance(node, ast.If):
        return bool(node.orelse) or ast.unparse(node.test) not in _NOT_RUN
    return not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    """Those that can change what the code does. Empty ones are left out, since each Python adds some."""
    for key, value in ast.iter_fields(node):
        if isinstance(value, list):
            value = list(filter(_runs, value))
        is_hint = key == "returns" or (key == "annotation" and isinstance(node, ast.arg))
        if value is not None and value != [] and key != "kind" and not is_hint:
            yield key, value


def canonical(node: Any) -> str:
    """Code as text that is free of comments, docstrings, layout and signatures' types, and equal in every Python."""
    if isinstance(node, ast.AST):
        return f"{type(node).__name__}({','.join(f'{key}={canonical(value)}' for key, value in _fields(node))})"
    return f"[{','.join(map(canonical, node))}]" if isinstance(node, list) else ascii(node)


class Summary:
    """All that a digest needs of a statement.

    Attributes:
        references: Each dotted name in it, and whether that is only what an `isinstance` compares with.
    """

    def __init__(self, code: ast.AST) -> None:
        self.text = canonical(code)
        self.strings: set[str] = set()
        self.references: set[tuple[Chain, bool]] = set()
        self._read(code, False)

    def _read(self, code: Any, is_compared: bool) -> None:
        match code:
            case ast.Constant(str(text)):
                self.strings.add(text)
            case ast.Call(ast.Name("isinstance" | "issubclass"), [value, classes]):
                self._read(value, is_compared)
                self._read(classes, True)
            case ast.Name() | ast.Attribute() if all(map(str.isidentifier, chain := ast.unparse(code).split("."))):
                self.references.add((tuple(chain), is_compared))
            case ast.AST() | list():
                for child in code if isinstance(code, list) else dict(_fields(code)).values():
                    self._read(child, is_compared)


summary = lru_cache(maxsize=8192)(Summary)  # rows share most statements
