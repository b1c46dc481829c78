"""Build the manual as a site in `build/site`, failing on any broken link."""

import inspect
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import docstring_parser

from tissuebench.bench.commands.main import app

ROOT = Path(__file__).resolve().parents[2]
PAGES = ROOT / "build/pages"
# They keep their places, so that a link works both here and in the repository.
LINKED = [
    *("README.md", "CHANGELOG.md", "CITATION.cff", "docs/**/*.md", "docs/**/*.png"),
    *("docs/**/*.csv", "examples/*.*", "bench/studies/*.toml"),
    *("results/README.md", "results/*/*/*.toml"),
]
MODULES = ["bench", "methods", "methods.dic", "methods.graphs", "methods.preprocess", "simulators"]


def described(name: str, member: Any, level: int) -> Iterator[str]:
    """The paragraphs of Markdown for one function or class."""
    docstring = docstring_parser.parse(member.__doc__ or "")
    yield f"{'#' * level} `{name}`"
    if not (inspect.isclass(member) and issubclass(member, Exception)):
        signature = inspect.signature(member)
        plain = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        shown = inspect.Signature([each for each in plain if each.name != "self"])
        yield f"```python\n{name}{shown}\n```"
    yield from filter(None, (docstring.short_description, docstring.long_description))
    yield "\n".join(
        f"- `{each.arg_name}`: {' '.join((each.description or '').split())}"
        for each in docstring.params
    )
    if docstring.returns and docstring.returns.description:
        yield f"Returns: {docstring.returns.description}"
    for key, part in vars(member).items() if inspect.isclass(member) else ():
        if inspect.isfunction(part) and part.__doc__ and not key.startswith("_"):
            yield from described(f"{name}.{key}", part, level + 1)


def api_reference() -> Iterator[str]:
    yield "# Python API"
    for name in MODULES:
        module = import_module(f"tissuebench.{name}")
        yield f"## `{module.__name__}`"
        for key in sorted(getattr(module, "__all__", None) or dir(module), key=str.lower):
            if callable(member := getattr(module, key)):
                yield from described(key, member, 3)


def main() -> int:
    shutil.rmtree(PAGES, ignore_errors=True)
    for file in (file for pattern in LINKED for file in ROOT.glob(pattern)):
        copy = PAGES / file.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    (PAGES / "docs/reference/api.md").write_text("\n\n".join(api_reference()), "utf-8")
    (PAGES / "docs/reference/commands.md").write_text(app.generate_docs("markdown"), "utf-8")
    config = Path(__file__).with_name("mkdocs.yml")
    return subprocess.run([sys.executable, "-m", "mkdocs", "build", "-f", config]).returncode


if __name__ == "__main__":
    sys.exit(main())
