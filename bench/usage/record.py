"""Describes what a step used, in a form that outlasts a move of the project or the environment."""

from typing import NamedTuple

from pydantic import BaseModel


class FileState(NamedTuple):
    """What a step found at a path."""

    use: str  # how it was used: the journal's READ, LOOK, LIST or PROBE
    found: str  # a digest of its contents or entries, or what kind of thing was there


class ModuleSearch(BaseModel):
    """The modules that were looked for in a folder, and the entries there with their names."""

    modules: list[str]
    found: list[str]


class Usage(BaseModel):
    """All that one step's result depends on. Files go by their places: see `places`."""

    project: str  # the study's folder at the time
    python: str = ""  # the version of the harness's interpreter, if the step ran in it
    files: dict[str, FileState] = {}
    stamps: dict[str, str] = {}  # of large files and our code, not examined again while these hold
    written: list[str] = []  # outside its private working folder
    searches: dict[str, ModuleSearch] = {}
    on_python_path: ModuleSearch = ModuleSearch(modules=[], found=[])
    programs: dict[str, str] = {}  # the place that each name led to on the PATH
    scripts: list[str] = []  # the user's text files, in which variables may be named
    words: list[str] = []  # further names that may be variables
    prefixes: list[str] = []  # beginnings, such as "SEURAT_", of the names of packages' variables
    variables: dict[str, str] = {}  # a digest of each value
    versions: dict[str, str] = {}  # of every package used
    # If it could not be traced, a digest of the whole project and of each library of packages.
    project_digest: str = ""
    libraries: dict[str, str] = {}
    unknown: str = ""  # why it may have used more than this
