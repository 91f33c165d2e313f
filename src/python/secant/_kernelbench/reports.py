"""What the worker tells the command: lines of JSON, with the fields that secant-check(1) lists."""

from __future__ import annotations

import json
import math
import os
import shlex
from typing import Any

from .. import _library as libsecant
from .._library import decoded
from .._result import heat_of
from .._sweep.observer import Observer
from .._sweep.run import Outcome
from .._trees import map_leaves

REPORT_FD = 3

Fields = dict[str, Any]


def _valid_text(leaf: Any) -> Any:
    """JSON's readers take neither a lone surrogate nor a null character."""
    return leaf.encode(errors="replace").decode().replace("\0", "?") if isinstance(leaf, str) else leaf


class Channel(Observer):
    """The pipe to the command. It must hear of each case and each call, since any may be the last."""

    def __init__(self, replay_words: list[str]) -> None:
        self.replay_words = replay_words
        self.own_flags = shlex.join(replay_words)
        os.set_inheritable(REPORT_FD, False)

    def send(self, **report: Any) -> None:
        with open(REPORT_FD, "w", closefd=False) as pipe:
            print(json.dumps(map_leaves(_valid_text, report), allow_nan=False), file=pipe)

    def enter(self, phase: str) -> None:
        self.send(phase=phase)

    def start_case(self, title: str, case: libsecant.Case) -> None:
        shape = decoded(case.shape).replace(",", " ")
        self.send(case=shape, replay=self.replay_flags(case), progress=f"{case.fraction_done:4.0%}  {title}  {shape}")

    def start_own_inputs(self) -> None:
        self.send(case="the task's own inputs", replay=self.own_flags, progress="")

    def replay_flags(self, case: libsecant.Case | libsecant.Result) -> str:
        """Returns the flags that run one case."""
        flags = {
            "--shape": decoded(case.shape),
            "--seed": str(case.seed),
            "--values": decoded(case.values).replace("ordinary", ""),
            "--layout": decoded(case.layout).replace("packed", ""),
        }
        words = [word for flag, value in flags.items() if value for word in (flag, value)]
        return shlex.join(self.replay_words + words + ["--thorough"] * getattr(case, "thorough", 0))


def _fault_fields(found: libsecant.Result, names: list[str], channel: Channel) -> Fields:
    return {
        "tensor": None if found.position == libsecant.NO_POSITION else names[found.position],
        "index": found.index[: found.rank],
        "diagnosis": decoded(found.diagnosis),
        "message": f"{decoded(found.summary)}\n{decoded(found.details)}",
        "case": decoded(found.shape).replace(",", " "),
        "values": decoded(found.values),
        "replay": channel.replay_flags(found),
    }


def fields_of(outcome: Outcome, channel: Channel) -> Fields:
    """Returns the fields for what a sweep found. Those that start with an underscore are for people only."""
    found = outcome.found
    resolutions = {"resolution": found.resolution, "worst_resolution": found.worst_resolution}
    fields: Fields = {key: value for key, value in resolutions.items() if math.isfinite(value)}
    fields |= {"cases": found.cases, "unsupported": found.unsupported, "left_out": found.left_out}
    fields |= {"share": found.bound_fraction, "reference": "own", "backward": outcome.has_backward}

    if found.verdict == libsecant.Verdict.FAIL:
        further = [_fault_fields(fault, outcome.names, channel) for fault in outcome.further]
        fields |= _fault_fields(found, outcome.names, channel) | {"heat": heat_of(found, outcome.names)}
        return fields | {"_detail": decoded(found.headline), "further": further, "_further": decoded(found.further)}

    summary = "; ".join([decoded(found.summary) if found.cases else "no case ran", *outcome.remarks])
    if found.verdict == libsecant.Verdict.PASS:
        return fields | {"_detail": summary, "_covered": decoded(found.covered), "message": decoded(found.declined)}
    return fields | {"message": "\n".join(filter(None, [summary, decoded(found.declined)]))}
