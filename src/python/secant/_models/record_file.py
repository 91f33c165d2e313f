"""A trace in an HDF5 file, as secant-files(5) describes it. The command reads and writes that, since only it has HDF5.

Over the pipe, each tensor is a line of JSON and then its bytes.
"""

from __future__ import annotations

import collections
import json
import os
import subprocess
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import torch

from .._library import find_command
from .nesting import Place
from .trace import Call, Trace, Value

CALLS = "calls"

DTYPE_NAMES = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int16: "i16",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.bool: "bool",
}
DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}

CALL_FACTS = ("path", "kind", "autocast", "draws_random_numbers", "is_compiled", "alters_containers")


class Crossing(NamedTuple):
    """A tensor or a gradient of a trace. Its label is the same in another run, as its moment need not be."""

    moment: int
    label: str
    tensor: torch.Tensor


def _safe(name: str) -> str:
    return name.replace("/", "|")


def crossings_of(trace: Trace) -> list[Crossing]:
    """Returns them in the order of the run."""
    crossings = []
    uses: collections.Counter[str] = collections.Counter()
    for call in trace.root.with_descendants():
        uses[call.path] += 1
        module = (_safe(call.path) or "(the model)") + (f"#{uses[call.path]}" if uses[call.path] > 1 else "")
        values = {value: f"in/{_safe(place.name)}" for place, value in reversed(call.inputs.items())}
        values |= {value: f"out/{_safe(place.name)}" for place, value in reversed(call.outputs.items())}

        for value, name in values.items():
            crossings.append(Crossing(value.moment, f"{module}/{name}", value.tensor))
            if value.overwritten is not None:
                ended = max((output.moment for output in call.outputs.values()), default=value.moment)
                crossings.append(Crossing(ended, f"{module}/overwritten/{name[3:]}", value.overwritten))

        values |= {
            value: f"in/{name.removeprefix(call.path).removeprefix('.')}"
            for name, value in call.parameter_gradients.items()
        }
        crossings += [
            Crossing(value.gradient_moment, f"{module}/grad_{name}", value.gradient)
            for value, name in values.items()
            if value.gradient is not None
        ]
    return sorted(crossings, key=lambda crossing: (crossing.moment, "/overwritten/" in crossing.label))


def _is_mask(label: str, tensor: torch.Tensor) -> bool:
    if not tensor.is_floating_point() or "/grad_" in label:
        return False
    is_masked = tensor < torch.finfo(tensor.dtype).min / 2
    return bool(is_masked.any()) and ("mask" in label or "bias" in label or bool((is_masked | (tensor == 0)).all()))


def _described(call: Call, name_of: dict[int, str]) -> dict[str, Any]:
    numbers: dict[Value, int] = {}

    def of_value(value: Value, *, has_tensor: bool = True) -> dict[str, Any]:
        tensors = {
            "tensor": value.tensor if has_tensor else None,
            "gradient": value.gradient,
            "overwritten": value.overwritten,
        }
        return {
            "number": numbers.setdefault(value, len(numbers)),
            "moments": [value.moment, value.gradient_moment],
            "requires_grad": value.requires_grad,
            **{key: name_of[id(tensor)] for key, tensor in tensors.items() if tensor is not None},
        }

    return {
        **{fact: getattr(call, fact) for fact in CALL_FACTS},
        "inputs": [[*place, of_value(value)] for place, value in call.inputs.items()],
        "outputs": [[*place, of_value(value)] for place, value in call.outputs.items()],
        "parameters": {name: of_value(value, has_tensor=False) for name, value in call.parameter_gradients.items()},
        "children": [_described(child, name_of) for child in call.children],
    }


def _datasets(trace: Trace, noise: dict[str, float]) -> Iterator[tuple[str, torch.Tensor, dict[str, str]]]:
    """Yields each name, tensor and attributes. A tensor is stored once, where it first appears."""
    name_of: dict[int, str] = {}
    for position, (_, label, tensor) in enumerate(crossings_of(trace)):
        if id(tensor) not in name_of:
            name_of[id(tensor)] = f"{position + 1:06}/{label}"
            attributes = {"noise": repr(noise[label])} if label in noise else {}
            yield name_of[id(tensor)], tensor, attributes | ({"mask": "1"} if _is_mask(label, tensor) else {})

    weight_names = {}
    stored: dict[tuple[int, torch.Size], str] = {}
    for name, tensor in (trace.parameters | trace.buffers).items():
        is_new = (tensor.data_ptr(), tensor.shape) not in stored
        weight_names[name] = stored.setdefault((tensor.data_ptr(), tensor.shape), f"000000/weights/{_safe(name)}")
        if is_new:
            yield weight_names[name], tensor, {"mask": "1"} if _is_mask(name, tensor) else {}

    description = {
        "root": _described(trace.root, name_of),
        "parameters": {name: weight_names[name] for name in trace.parameters},
        "buffers": {name: weight_names[name] for name in trace.buffers},
        "notes": trace.notes,
    }
    yield CALLS, torch.frombuffer(bytearray(json.dumps(description).encode()), dtype=torch.uint8), {}


def _send(pipe: IO[bytes], name: str, tensor: torch.Tensor, attributes: dict[str, str]) -> None:
    if tensor.dtype not in DTYPE_NAMES:
        raise TypeError(f"{name} is {tensor.dtype}, which a record cannot hold")

    header = {"name": name, "dtype": DTYPE_NAMES[tensor.dtype], "shape": list(tensor.shape), "attributes": attributes}
    pipe.write(json.dumps(header).encode() + b"\n")
    pipe.write(tensor.detach().cpu().reshape(-1).clone().view(torch.uint8).numpy().data)


def _finish(process: subprocess.Popen[bytes]) -> None:
    _, errors = process.communicate()
    if process.returncode != 0:
        raise OSError(errors.decode(errors="replace").strip().removeprefix("secant: "))


def write_record(path: str | os.PathLike[str], trace: Trace, noise: dict[str, float]) -> None:
    """The file is replaced only once the last tensor, the calls, has come."""
    command = [find_command(), "--write-record", os.fspath(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdin is not None
        try:
            for dataset in _datasets(trace, noise):
                _send(process.stdin, *dataset)
        except BrokenPipeError:
            pass  # the command says why
        _finish(process)


def _received(pipe: IO[bytes]) -> Iterator[tuple[str, torch.Tensor]]:
    while line := pipe.readline():
        header = json.loads(line)
        tensor = torch.empty(header["shape"], dtype=DTYPES[header["dtype"]])
        pipe.readinto(tensor.reshape(-1).view(torch.uint8).numpy())  # type: ignore[attr-defined]
        yield header["name"], tensor


def _rebuilt(description: dict[str, Any], tensors: dict[str, torch.Tensor], weights: dict[str, torch.Tensor]) -> Call:
    values: dict[int, Value] = {}

    def value_of(entry: dict[str, Any], tensor: torch.Tensor) -> Value:
        moment, gradient_moment = entry["moments"]
        gradient, overwritten = (tensors.get(entry.get(key, "")) for key in ("gradient", "overwritten"))
        return values.setdefault(
            entry["number"], Value(tensor, moment, entry["requires_grad"], gradient, gradient_moment, overwritten)
        )

    def places_of(key: str) -> dict[Place, Value]:
        return {
            Place(name, position): value_of(entry, tensors[entry["tensor"]])
            for name, position, entry in description[key]
        }

    return Call(
        **{fact: description[fact] for fact in CALL_FACTS},
        inputs=places_of("inputs"),
        outputs=places_of("outputs"),
        parameter_gradients={name: value_of(entry, weights[name]) for name, entry in description["parameters"].items()},
        children=[_rebuilt(child, tensors, weights) for child in description["children"]],
    )


def read_record(path: str | os.PathLike[str]) -> Trace:
    command = [find_command(), "--read-record", os.fspath(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout is not None
        tensors = dict(_received(process.stdout))
        _finish(process)

    description = json.loads(tensors[CALLS].numpy().tobytes())
    parameters, buffers = (
        {name: tensors[stored] for name, stored in description[key].items()} for key in ("parameters", "buffers")
    )
    return Trace(_rebuilt(description["root"], tensors, parameters), parameters, buffers, description["notes"])
