"""The entry of the worker. Its arguments are words such as "dtype=f32", and it ends with one report of a verdict."""

from __future__ import annotations

import ast
import faulthandler
import sys
from typing import Any

from .. import _triton_emulation as triton_emulation
from .._faults import described
from .._settings import Settings
from .._sweep.choices import Choices
from .reports import Channel, Fields
from .source import Source, UserError


def _variables(text: str) -> dict[str, Any]:
    """Returns the values in a text such as "batch_size=4,shape=(8,8)"."""
    try:
        call = ast.parse(f"dict({text})", mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError):
        pass
    raise UserError(f"--attr takes NAME=VALUE for a variable of the task, not {text!r}")


def _choices(request: dict[str, str]) -> Choices:
    return Choices(
        settings=Settings(int(request["seed"]), request["thorough"] == "1", request["precision"] or None),
        shape=request["shape"],
        values=request["values"],
        layout=request["layout"],
        budget=float(request["budget"]),
        quick=request["quick"] == "1",
        surrogate_gradient=True,
        may_lack_backward=True,
    )


def _replay_words(request: dict[str, str]) -> list[str]:
    """Returns the user's flags that bear on every case."""
    flags = {"--dtype": "dtype", "--device": "device", "--attr": "variables", "--precision": "precision"}
    return [word for flag, key in flags.items() if request[key] for word in (flag, request[key])]


def _device(name: str) -> str:
    import torch

    if name in ("", "cpu", triton_emulation.DEVICE):
        return "cuda:0" if not name and torch.cuda.is_available() else "cpu"
    if not name.startswith("cuda") or not torch.cuda.is_available():
        raise UserError(f"PyTorch has no device {name} here")
    return name


def _serve(request: dict[str, str], channel: Channel) -> tuple[str, Fields]:
    try:
        import torch
    except ImportError as error:
        raise UserError(f"{sys.executable} has no PyTorch ({error}); set SECANT_PYTHON to a Python that has") from None

    from .judge import judge
    from .task import Task

    if int(request["threads"]):
        torch.set_num_threads(int(request["threads"]))

    answer = Source(request["answer"])
    task = Task(request["task"], _variables(request["variables"]), _device(request["device"]))
    if request["device"] != triton_emulation.DEVICE:
        return judge(task, answer, request["dtype"], _choices(request), channel)

    with triton_emulation.emulating():
        verdict, fields = judge(task, answer, request["dtype"], _choices(request), channel)
    return verdict, fields | {"device": triton_emulation.DEVICE, "emulated": True}


def main(words: list[str]) -> None:
    """Checks one answer. A crash prints where Python was."""
    faulthandler.enable()
    request = dict(word.split("=", 1) for word in words)
    channel = Channel(_replay_words(request))

    fields: Fields
    try:
        verdict, fields = _serve(request, channel)
    except (UserError, ValueError, ImportError) as error:
        verdict, fields = "error", {"message": str(error)}
    except Exception as error:
        verdict, fields = "error", {"message": f"cannot check against {request['task']}: {described(error)}"}

    sys.stdout.flush()
    channel.send(verdict=verdict, fields=fields)
