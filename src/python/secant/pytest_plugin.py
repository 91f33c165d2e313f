"""Secant's plug-in for pytest, which loads by itself once the package is installed with pip."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import pytest

from ._result import Result
from ._settings import test_run

# The name of the property in which a test's report carries each of its checks, also from a worker of pytest-xdist.
PROPERTY = "secant"

# Unless pytest is verbose, the summary lists only so many passes: the coarsest.
MOST_LISTED_PASSES = 20


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("secant")
    group.addoption("--secant-seed", type=int, default=1, metavar="N", help="the seed of each check that has no seed=")
    group.addoption("--secant-thorough", action="store_true", help="make every check thorough")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("secant_seed") < 0:
        raise pytest.UsageError("--secant-seed takes a whole number from 0 up")

    test_run.seed = config.getoption("secant_seed")
    test_run.thorough = config.getoption("secant_thorough")
    config.pluginmanager.register(_Summary())


def pytest_unconfigure() -> None:
    test_run.seed = 1
    test_run.thorough = False


def _hide_own_frames() -> None:
    """Has pytest leave this package out of tracebacks, so that they end at the user's line."""
    for name, module in list(sys.modules.items()):
        if name.startswith("secant._"):
            vars(module)["__tracebackhide__"] = True


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Iterator[None]:
    def record(result: Result) -> None:
        check: dict[str, Any] = {
            "verdict": result.verdict,
            "resolution": result.resolution,
            "line": result.message.splitlines()[0],
        }
        check |= {"diagnosis": result.diagnosis, "tensor": result.tensor, "index": result.index, "heat": result.heat}
        check |= {"share": result.bound_fraction if result else None, "python_replay": result.replay}
        item.user_properties.append((PROPERTY, check))

    test_run.listeners.append(record)
    yield
    test_run.listeners.remove(record)
    _hide_own_frames()


class _Summary:
    """Lists the resolution of each check that passed, and each that was inconclusive, even if its test passed."""

    def __init__(self) -> None:
        self.checks: list[dict[str, Any]] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for name, check in report.user_properties:
            if report.when == "call" and name == PROPERTY and isinstance(check, dict):
                self.checks.append(check | {"test": report.nodeid})

    def _with_verdict(self, verdict: str) -> list[dict[str, Any]]:
        return [check for check in self.checks if check["verdict"] == verdict]

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if not self.checks:
            return
        passes = sorted(self._with_verdict("pass"), key=lambda check: -check["resolution"])
        listed = passes if config.getoption("verbose") > 0 else passes[:MOST_LISTED_PASSES]
        inconclusive = self._with_verdict("inconclusive")

        terminalreporter.section("secant")
        for check in inconclusive + listed:
            line = "".join(character if character.isprintable() else "?" for character in check["line"])
            terminalreporter.line(f"{check['test']}: {line}", yellow=check["verdict"] != "pass")
        if len(listed) < len(passes):
            terminalreporter.line(f"and {len(passes) - len(listed)} sharper passes, which -v lists")

        counts = f"{len(passes)} passed, {len(self._with_verdict('fail'))} failed, {len(inconclusive)} inconclusive"
        terminalreporter.line(f"checks: {counts}, with --secant-seed {test_run.seed}")
