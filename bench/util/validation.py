"""Checks what users type against a model, with one-line errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from ..errors import InputError, unknown

Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    """Is the base of tables that users type. It takes no unknown key, and converts no type."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where an input error lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def refuse_unknown(kind: str, given: Mapping[str, Any], valid: list[str]) -> None:
    """Refuse the first key that is not valid, and suggest one that is."""
    for key in given:
        if key not in valid:
            raise InputError(unknown(kind, str(key), valid))


def validated(model: type[Model], values: Any, base: Path | None = None) -> Model:
    """Build `model`, resolving its paths against `base`."""
    if isinstance(values, Mapping):
        refuse_unknown("key", values, list(model.model_fields))
    try:
        return model.model_validate(values, context={"base": base or Path.cwd()})
    except ValidationError as error:
        raise InputError(first_problem(error)) from None


def first_problem(error: ValidationError, *, subject: str | None = None) -> str:
    """Word the first of pydantic's errors on one line."""
    problem, *others = error.errors()
    if not subject and problem["loc"]:
        subject = str(problem["loc"][0])
    if problem["type"] == "missing":
        return f"{subject} is missing"
    if problem["type"] == "value_error":
        text = problem["msg"].removeprefix("Value error, ")
    else:
        wanted = problem["msg"].replace("Input should", "should").partition(", unable to")[0]
        # A setting that takes a number or a word has one problem for each.
        for other in others:
            *setting, kind = other["loc"]
            if str(kind).startswith("literal[") and tuple(setting) == problem["loc"][:-1]:
                wanted += f" or {other['ctx']['expected']}"
        text = f"{wanted}, not {problem['input']!r}"
    return f"{subject}: {text}" if subject else text
