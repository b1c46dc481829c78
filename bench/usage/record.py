"""What a step used, in a form that outlasts a move of the project or of the environment."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from .places import shown


class Search(BaseModel):
    """Modules looked for in a folder, and the entries there that bear their names."""

    modules: list[str]
    found: list[str]


class Usage(BaseModel):
    """Files go by their places: see `places`."""

    project: str  # the study's folder at the time
    python: str = ""  # the version of the harness's interpreter, if the step ran in it
    files: dict[str, str] = {}  # each one's state: see `states`
    rewritten: list[str] = []  # files that the step changed too, which stand as it left them
    searches: dict[str, Search] = {}
    on_python_path: Search = Search(modules=[], found=[])
    programs: dict[str, str] = {}  # the place that each name led to on the PATH
    scripts: list[str] = []  # the user's text files, in which variables may be named
    words: list[str] = []  # further names that may be variables
    variables: dict[str, str] = {}  # a digest of each value
    versions: dict[str, str] = {}  # of every package used
    unknown: str = ""  # why it may have used more than this


class Version:
    """Usages that agree on everything that they have in common."""

    def __init__(self, rewritten: Iterable[str] = ()) -> None:
        self._facts: dict[object, Any] = {}
        self._rewritten = set(rewritten)  # a method's own cache is no part of its version

    def admit(self, usage: Usage) -> str | None:
        """Add it, or else say what differs."""
        facts = list(self._facts_of(usage))
        for key, subject, value in facts:
            if self._facts.get(key, value) != value:
                return subject if isinstance(key, tuple) else shown(subject, usage.project)
        self._facts |= {key: value for key, _, value in facts}
        return None

    def _facts_of(self, usage: Usage) -> Iterator[tuple[object, str, Any]]:
        for package, version in usage.versions.items():
            yield ("package", package), f"the package {package}", version
        for place, state in usage.files.items():
            if place not in self._rewritten:
                kind = state.partition(" ")[0]
                yield f"{kind} {place}", place, state
                yield f"{kind} {place.removeprefix(usage.project)}", place, state
        scripts = tuple(place.removeprefix(usage.project) for place in usage.scripts)
        yield ("variables", scripts, *usage.words), "an environment variable", usage.variables
