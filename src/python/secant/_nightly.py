"""Runs pytest for an entry of a nightly suite, and prints a report as a command of secant would.

It is also a plug-in of that run, which turns each test into a result.
"""

from __future__ import annotations

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

MOST_MESSAGE_LINES = 30
VERDICTS_FROM_BEST = ("skip", "pass", "inconclusive", "fail")

# What a test's result takes over from a check inside it.
CHECK_KEYS = ("diagnosis", "tensor", "index", "resolution", "share", "heat", "python_replay")


def _end_of(text: str) -> str:
    return "\n".join(text.splitlines()[-MOST_MESSAGE_LINES:])


def _failure_message(report: Any) -> str:
    """Returns the exception's own words and its place, or else the end of the traceback."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is None:
        return _end_of(str(report.longrepr))

    lines = crash.message.splitlines()[:MOST_MESSAGE_LINES]
    return "\n".join([*lines, f"at {os.path.relpath(crash.path)}:{crash.lineno}"])


def _skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return f"an expected failure: {report.wasxfail}"
    return str(report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr).removeprefix("Skipped: ")


def _deciding_check(checks: list[dict[str, Any]], has_failed: bool) -> dict[str, Any]:
    """Returns the check that a test failed with, or of a test that passed the one that came closest to its bound."""
    if has_failed:
        return checks[-1] if checks and checks[-1]["verdict"] != "pass" else {}

    passes = [check for check in checks if check["verdict"] == "pass"]
    return max(passes, key=lambda check: check.get("share", 0), default={})


class _Collector:
    """Hears of each phase of each test, also from the workers of pytest-xdist."""

    def __init__(self, seed: str) -> None:
        self.seed = seed
        self.results: dict[str, dict[str, Any]] = {}
        self.root = Path()
        self.flags: list[str] = []
        self.was_cut_short = False

    def pytest_configure(self, config: Any) -> None:
        self.root = config.rootpath

        # A flag before the operands may have one of them as its value.
        backwards = self.flags[::-1]
        for operand in config.args:
            if operand in backwards:
                backwards.remove(operand)
        self.flags = backwards[::-1]

        # A replay overwrites nothing.
        if getattr(config.option, "xmlpath", None):
            self.flags.append("--junitxml=")

    def pytest_keyboard_interrupt(self) -> None:
        """Is also called for pytest.exit(), whose status may be 0."""
        self.was_cut_short = True

    def _replay(self, node: str) -> str:
        path, separator, test = node.partition("::")
        words = [sys.executable, "-m", "pytest", os.path.relpath(self.root / path) + separator + test, *self.flags]
        return f"{_plugin_environment()}{shlex.join([*words, *_plugin_flags(self.seed)])}"

    def _note(self, node: str, verdict: str, fields: dict[str, Any]) -> None:
        """Keeps the worst of a test's phases."""
        result = self.results.setdefault(node, {"name": node, "verdict": "skip"})
        if (
            VERDICTS_FROM_BEST.index(verdict) >= VERDICTS_FROM_BEST.index(result["verdict"])
            and result["verdict"] != "fail"
        ):
            result |= {"verdict": verdict, **fields}

    def _note_failure(self, report: Any, check: dict[str, Any]) -> None:
        fields = {"diagnosis": "test", "message": _failure_message(report), "replay": self._replay(report.nodeid)}
        self._note(report.nodeid, check.get("verdict", "fail"), fields | _taken_from(check))

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._note_failure(report, {})
        elif report.skipped:
            self._note(report.nodeid, "skip", {"message": _skip_reason(report)})

    def pytest_runtest_logreport(self, report: Any) -> None:
        checks = [check for name, check in report.user_properties if name == "secant" and isinstance(check, dict)]
        check = _deciding_check(checks, report.failed) if report.when == "call" else {}

        if report.failed:
            self._note_failure(report, check)
        elif report.skipped:
            self._note(report.nodeid, "skip", {"message": _skip_reason(report)})
        elif report.when == "call":
            self._note(report.nodeid, "pass", {"seconds": report.duration, **_taken_from(check)})


def _taken_from(check: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity."""
    return {key: check[key] for key in CHECK_KEYS if check.get(key) not in (None, float("inf"))}


def _package_folder() -> str:
    return str(Path(__file__).parents[1])


def _plugin_environment() -> str:
    """Returns what a shell needs before pytest, for this package to be found."""
    return f'PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{shlex.quote(_package_folder())} '


def _plugin_flags(seed: str) -> list[str]:
    return ["-p", "secant.pytest_plugin", *(["--secant-seed", seed] if seed else [])]


def _run_pytest(folder: str, seed: str, arguments: list[str]) -> dict[str, Any]:
    try:
        import pytest
    except ImportError:
        return {"verdict": "error", "message": f"{sys.executable} has no pytest; SECANT_PYTHON names the Python to use"}

    collector = _Collector(seed)
    collector.flags = arguments
    own_flags = [*_plugin_flags(seed), "--continue-on-collection-errors"]
    if not any(word.endswith("no:cacheprovider") for word in arguments):
        own_flags += ["-o", f"cache_dir={folder}/cache"]

    # As under `python -m pytest`, which is what a replay runs.
    sys.path.insert(0, os.getcwd())
    status = pytest.main([*own_flags, *arguments], plugins=[collector])

    results = list(collector.results.values())
    worst = max((result["verdict"] for result in results), key=VERDICTS_FROM_BEST.index, default="skip")
    has_ended_well = status == pytest.ExitCode.OK or (
        status == pytest.ExitCode.TESTS_FAILED and worst in ("fail", "inconclusive")
    )
    if collector.was_cut_short:
        return {"verdict": "error", "message": f"pytest was cut short; see {folder}/run.log", "results": results}
    if has_ended_well:
        return {"verdict": "inconclusive" if worst == "skip" else worst, "results": results}

    cause = pytest.ExitCode(status).name.lower().replace("_", " ") if status in list(pytest.ExitCode) else status
    return {"verdict": "error", "message": f"pytest ended with: {cause}; see {folder}/run.log", "results": results}


def main(words: list[str]) -> None:
    """The words are the entry's folder, its seed or "", and the arguments of pytest. Its output goes to the log."""
    folder, seed, *arguments = words
    out = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    # Python tells stale bytecode by whole seconds, and a bisection changes files faster than that.
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), _package_folder()]))

    report = json.dumps(_run_pytest(folder, seed, arguments), ensure_ascii=False)
    with out:
        out.buffer.write(report.encode(errors="replace"))
