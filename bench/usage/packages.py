"""The versions of the Python and R packages that some files belong to."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PathDistribution
from pathlib import Path

from .places import IN_PACKAGES

R_PACKAGE = "/Meta/package.rds"


def packages_of(paths: Iterable[str]) -> dict[str, tuple[str, str]]:
    """By the name under which each is imported: the name it is installed by, and its version."""
    modules: dict[str, set[str]] = {}
    found: dict[str, tuple[str, str]] = {}
    for path in paths:
        if inside := IN_PACKAGES.match(path):
            modules.setdefault(inside[1], set()).add(inside[2].partition(".")[0])
        elif path.endswith(R_PACKAGE):
            found |= _r_package(Path(path.removesuffix(R_PACKAGE)))
    for folder, names in modules.items():
        for metadata in sorted(Path(folder).glob("*.*-info")):
            package, version, provided = _python_package(metadata, metadata.stat().st_ctime_ns)
            found |= dict.fromkeys(provided & names if version else (), (package, version))
    return found


@cache
def _python_package(metadata: Path, changed_at: int) -> tuple[str, str, frozenset[str]]:
    distribution = PathDistribution(metadata)
    head = (distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or "")[:2000]
    fields = dict(reversed(re.findall(r"^(Name|Version): *(\S+)", head, re.MULTILINE)))
    name = re.sub(r"[_.]", "-", fields.get("Name", "").lower())
    files = distribution.read_text("RECORD") or distribution.read_text("top_level.txt")
    provided = re.findall(r"^\w+", files or name.replace("-", "_"), re.MULTILINE)
    return name, fields.get("Version", ""), frozenset(provided) - {"__editable__"}


def _r_package(folder: Path) -> dict[str, tuple[str, str]]:
    file = folder / "DESCRIPTION"
    text = file.read_text(encoding="latin-1") if file.is_file() else ""
    version = re.search(r"^Version: *(\S+)", text, re.MULTILINE)
    name = "R" if folder.name == "base" else folder.name
    return {name: (name, version[1])} if version else {}
