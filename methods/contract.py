"""The one door through which built-in methods and users' methods are called."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

OUTPUTS = ("embedding", "labels", "expression")
SCALES = ("counts", "log1p", "sqrt")
# Arguments that the harness fills in if a method names them. All others are settings.
PROVIDED = ("seed", "device", "n_clusters", "output")


class BadSetting(ValueError):
    """Raised by a method whose settings do not suit each other or the data."""


class NotApplicable(Exception):
    """Raised by a method that cannot work on this kind of data. The run is `skipped`."""


class Unavailable(Exception):
    """Raised by a method that lacks a package or a model. The run is `unavailable`."""


@dataclass(frozen=True)
class Method:
    """A function with the facts that the harness needs to run and score it."""

    function: Callable[..., Any]
    name: str
    outputs: tuple[str, ...]
    scale: str | None
    needs: tuple[str, ...]
    control: bool
    implementation: str
    citation: str
    install: str = ""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """Every parameter after the data."""
        return dict(list(inspect.signature(self.function).parameters.items())[1:])

    def run(
        self,
        adata: Any,
        *,
        output: str | None = None,
        seed: int = 0,
        device: str = "cpu",
        n_clusters: int | None = None,
        **settings: Any,
    ) -> dict[str, Any]:
        """Call the function for `output`, and return what it gave by kind of output."""
        output = output or self.outputs[0]
        offered = {"seed": seed, "device": device, "n_clusters": n_clusters, "output": output}
        named = {k: v for k, v in offered.items() if k in self.parameters and v is not None}
        result = self.function(adata, **named, **settings)
        if not isinstance(result, Mapping):
            return {output: result}
        if output not in result:
            raise ValueError(f"{self.name} returned {list(result)}, without {output!r}")
        return {kind: result[kind] for kind in self.outputs if kind in result}


def method(
    *,
    output: str | Sequence[str],
    scale: str | None = None,
    name: str | None = None,
    needs: Sequence[str] = (),
    control: bool = False,
    implementation: str = "user",
    citation: str = "",
    install: str = "",
) -> Callable[[Callable[..., Any]], Method]:
    """Declare `function(adata, *, seed, ...)` to be a method.

    output: "embedding", "labels" or "expression", or several. A method with several returns a
        dict of them, and can name the argument `output` to learn which one is wanted.
    scale: for expression, "counts" (anything proportional to the input), "log1p" or "sqrt".
    needs: modules to import before measuring starts. Without one, the run is `unavailable`.
    install: the command that installs them, for the message of that run.
    control: whether this is a yardstick that runs beside the methods of every study.
    implementation: whose code this is: "user", "authors" or "tissuebench".
    """
    outputs = (output,) if isinstance(output, str) else tuple(output)
    if not outputs or not set(outputs) <= set(OUTPUTS):
        raise ValueError(f"output must be among {', '.join(OUTPUTS)}; got {output!r}")
    if "expression" in outputs and scale not in SCALES:
        raise ValueError(f"an expression output needs scale= one of {', '.join(SCALES)}")

    def declare(function: Callable[..., Any]) -> Method:
        return Method(
            function=function,
            name=name or function.__name__,
            outputs=outputs,
            scale=scale,
            needs=(needs,) if isinstance(needs, str) else tuple(needs),
            control=control,
            implementation=implementation,
            citation=citation,
            install=install,
        )

    return declare
