"""What a step used, in a form that outlasts a move of the project or of the environment."""

from typing import NamedTuple

from pydantic import BaseModel


class State(NamedTuple):
    use: str  # it was read, listed or probed
    found: str  # a digest of its contents or entries, or what kind of thing was there


class Search(BaseModel):
    """Modules looked for in a folder, and the entries there that bear their names."""

    modules: list[str]
    found: list[str]


class Usage(BaseModel):
    """Files go by their places: see `places`."""

    project: str  # the study's folder at the time
    python: str = ""  # the version of the harness's interpreter, if the step ran in it
    files: dict[str, State] = {}
    stamps: dict[str, str] = {}  # of large files, which need not be read again while these hold
    written: list[str] = []
    searches: dict[str, Search] = {}
    on_python_path: Search = Search(modules=[], found=[])
    programs: dict[str, str] = {}  # the place that each name led to on the PATH
    scripts: list[str] = []  # the user's text files, in which variables may be named
    words: list[str] = []  # further names that may be variables
    variables: dict[str, str] = {}  # a digest of each value
    versions: dict[str, str] = {}  # of every package used
    unknown: str = ""  # why it may have used more than this
