"""An operator's Python checks. Only a command on their own machine loads them, never the server."""

import runpy
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from evaluations.errors import BadFile, Place
from evaluations.evidence.files import Source
from evaluations.evidence.trajectory import Recording
from evaluations.ledger import canonical
from evaluations.scoring.layers.findings import Finding, Result, ScoredRun, one_line

OWN = "own:"
_PREFIX = "check_"


@dataclass(frozen=True, slots=True)
class OwnChecks:
    """A check takes a `Recording`. It gives True, False, its faults, or None if it does not apply.

    A fault is a message, or a dictionary of `message` and any of `step`, `tool` and `field`.
    """

    functions: dict[str, Callable[[Recording], Any]]
    digest: str

    @classmethod
    def at(cls, path: Path) -> Self:
        digest = canonical.digest(Source.at(path).text())
        try:
            with redirect_stdout(sys.stderr):
                namespace = runpy.run_path(str(path))
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(path)]
            line = lines[-1] if lines else getattr(error, "lineno", None)
            raise BadFile(Place(str(path), line), f"cannot be run: {_said(error)}") from error
        functions = {
            name.removeprefix(_PREFIX).lower(): function
            for name, function in namespace.items()
            if name.startswith(_PREFIX)
            and getattr(function, "__module__", "") == namespace["__name__"]
        }
        if not functions:
            raise BadFile(Place(str(path)), f"defines no function whose name starts {_PREFIX}.")
        return cls(functions, digest)

    def added_to(self, scored: ScoredRun, recording: Recording) -> ScoredRun:
        results = {f"{OWN}{name}": self._result(name, recording) for name in self.functions}
        rubric = canonical.digest([scored.rubric, self.digest])
        return replace(scored, rubric=rubric, dimensions=scored.dimensions | results)

    def _result(self, name: str, recording: Recording) -> Result:
        try:
            with redirect_stdout(sys.stderr):  # standard output may be the gate's JSON
                faults = _faults(self.functions[name](recording))
            findings = tuple(Finding(f"{OWN}{name}", name, **fault) for fault in faults or ())
        except (Exception, SystemExit) as error:
            return Result(None, reason=f"The check raised {_said(error)}", scorer_failed=True)
        if faults is None:
            return Result(None, reason="The check gave None.")
        return Result(0 if findings else 1, findings)


def _faults(given: Any) -> list[dict[str, Any]] | None:
    if given is None:
        return None
    if isinstance(given, bool):
        given = [] if given else ["The check gave False."]
    faults = [given] if isinstance(given, str | dict) else given
    return [{"message": fault} if isinstance(fault, str) else fault for fault in faults if fault]


def _said(error: BaseException) -> str:
    return one_line(f"{type(error).__name__}: {error}", 300)
