"""Which of TissueBench's own files a piece of it can import, found without running any."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from .hashing import PACKAGE_ROOT, digest, file_stamp

PACKAGE = "tissuebench"


@cache
def reach_digest(*patterns: str) -> str:
    """Hash the files that match these patterns, and all that they can import."""
    return digest(reached(file for pattern in patterns for file in PACKAGE_ROOT.glob(pattern)))


def reached(files: Iterable[Path], root: Path = PACKAGE_ROOT) -> list[Path]:
    """These files and, in turn, those that they import anywhere or name in full in a string.

    A module imported under a computed name is not seen, so it has to be among `files`.
    """
    found: set[Path] = set()
    waiting = list(files)
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            package = file.parent.relative_to(root).parts
            for module in [package, *_named_modules(file, package, file_stamp(file))]:
                waiting += _files_of(module, root)
    return sorted(found)


def _files_of(module: tuple[str, ...], root: Path) -> list[Path]:
    """Importing a module runs the packages above it too. Its last part may be only a member."""
    places = [root.joinpath(*module[:depth]) for depth in range(1, len(module) + 1)]
    files = [file for place in places for file in (place / "__init__.py", Path(f"{place}.py"))]
    return [file for file in files if file.is_file()]


@cache
def _named_modules(
    file: Path, package: tuple[str, ...], stamp: tuple[int, int]
) -> list[tuple[str, ...]]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:
        return []  # it imports nothing until it is mended, which changes its digest
    names = (name.split(".") for name in _dotted_names(tree, [PACKAGE, *package]))
    return [tuple(rest) for top, *rest in names if top == PACKAGE]


def _dotted_names(node: ast.AST, package: list[str]) -> Iterator[str]:
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level):
            start = package[: len(package) + 1 - level] if level else []
            yield from (".".join(filter(None, [*start, module, alias.name])) for alias in names)
        case ast.Constant(str(text)) if all(map(str.isidentifier, text.split("."))):
            yield text  # as in a method's `needs`
        case ast.If(test=ast.Name("TYPE_CHECKING"), orelse=at_run_time):
            children = list(at_run_time)
    for child in children:
        yield from _dotted_names(child, package)
