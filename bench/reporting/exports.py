"""The `figures` folder, which users may keep their own files in."""

import re
from pathlib import Path

from ..files import write_text

LIST_OF_OURS = ".written-by-tissuebench"
MAX_NAME = 80


class Exports:
    """Opening the folder removes what the last report wrote there, and nothing else."""

    def __init__(self, results: Path) -> None:
        self.path = results / "figures"
        self._list = self.path / LIST_OF_OURS
        if self._list.exists():
            listed = set(self._list.read_text(encoding="utf-8", errors="replace").splitlines())
            for file in self.path.iterdir():
                if file.name in listed and file.is_file():
                    file.unlink()
        write_text(self._list, "")

    def reserve(self, title: str, *suffixes: str) -> list[Path]:
        """Paths with one stem, made from `title`, that no file has yet."""
        stem = name = re.sub(r"[^a-z0-9]+", "-", title.lower())[:MAX_NAME].strip("-")
        number = 1
        while any((self.path / f"{name}.{suffix}").exists() for suffix in suffixes):
            number += 1
            name = f"{stem}-{number}"
        # Listed before they are written, so that an interruption leaves no orphan.
        with self._list.open("a", encoding="utf-8") as listing:
            listing.writelines(f"{name}.{suffix}\n" for suffix in suffixes)
        return [self.path / f"{name}.{suffix}" for suffix in suffixes]
