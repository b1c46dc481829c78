"""The file in which all of a step's processes note what they look at, as they do so."""

from __future__ import annotations

import os
import stat

JOURNAL_VARIABLE = "TISSUEBENCH_JOURNAL"
TRACED_VARIABLE = "TISSUEBENCH_TRACED"  # holds the tracer's process id

# The kinds of entry, with what each holds beside its path.
READ = "read"  # the file's stamp
UPDATE = "update"  # the stamp of a file opened to read and to write
APPEND = "append"  # or it is a folder that would have been made, had it not been there
REPLACE = "replace"  # it was made, emptied or removed
PROBE = "probe"  # what was there
LIST = "list"  # the folder's stamp
OPEN_FOLDER = "open folder"  # likewise, but it may be only an import looking for a module
SEARCH = "search"  # the name of a module looked for in the folder
START = "start"
UNKNOWN = "unknown"  # why the journal is not the whole story
PRIVILEGED = "privileged"

ABSENT, FOLDER = "absent", "folder"
INSTALLED = ("/site-packages/", "/dist-packages/", "/lib/python3.", "/lib64/python3.")


def stamp_of(status: os.stat_result) -> str:
    """Without the change time, which moves when an installer links a file elsewhere."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ino}"


def presence(path: str) -> str:
    kind = FOLDER if os.path.isdir(path) else "file" if os.path.exists(path) else ABSENT
    try:
        return f"{kind} at {os.readlink(path)}"
    except OSError:
        return kind


def is_installed(path: str) -> bool:
    """Whether this is part of Python or of an installed package."""
    return any(part in path for part in INSTALLED)


def absolute(path: str) -> str:
    """Links stay as they are, since one that is pointed elsewhere is a change."""
    if "/.." in path:
        above, _, rest = path.rpartition("/..")
        if rest[:1] in ("", "/"):
            path = os.path.realpath(above + "/..") + rest
    return os.path.abspath(path)


class Journal:
    def __init__(self, file: str) -> None:
        self.file = file
        self._noted: set[tuple[str, str, int]] = set()

    def note(self, kind: str, path: str, detail: str = "", pid: int = 0) -> None:
        if (key := (kind, path + detail * (kind == SEARCH), pid)) in self._noted:
            return
        self._noted.add(key)
        # Opened each time, because a method may close descriptors that it does not know of.
        descriptor = os.open(self.file, os.O_WRONLY | os.O_APPEND)
        try:
            os.write(descriptor, os.fsencode(f"{kind}\0{pid}\0{path}\0{detail}\0"))
        finally:
            os.close(descriptor)

    def probed(self, path: str) -> None:
        # Python and make look only at a source file's date, and then use what they built from it.
        if os.path.isfile(path) and (path.endswith(".py") or not is_installed(path)):
            self.opened(path, os.O_RDONLY)
        elif (PROBE, path, 0) not in self._noted:
            self.note(PROBE, path, presence(path))

    def opened(self, path: str, flags: int, process: int = 0) -> None:
        """To be called before the file is opened."""
        access = flags & os.O_ACCMODE
        try:
            status = os.stat(path)
        except OSError:
            if flags & os.O_CREAT:
                self.note(REPLACE, path)
            elif access == os.O_RDONLY:
                self.note(PROBE, path, presence(path))
            return
        if stat.S_ISDIR(status.st_mode):
            if access == os.O_RDONLY:  # otherwise it asks for a nameless file there
                self.note(OPEN_FOLDER, path, stamp_of(status), process)
        elif flags & os.O_TRUNC:
            self.note(REPLACE, path)
        elif access == os.O_WRONLY:
            self.note(APPEND, path)
        elif stat.S_ISREG(status.st_mode):
            kind = READ if access == os.O_RDONLY else UPDATE
            self.note(kind, path, stamp_of(status))
            if not is_installed(path):  # the method may have made the link itself
                self.note(kind, os.path.realpath(path), stamp_of(status))
