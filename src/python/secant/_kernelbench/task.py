"""A task and its answer, loaded: the two models, and the task's inputs."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from .. import _triton_emulation as triton_emulation
from .._faults import CannotCheckError
from .._trees import leaves, map_leaves
from .sizes import cut_to_fit
from .source import Source, UserError

# Both models are built after seeding with this, as KernelBench builds them, so that they start out alike.
BUILD_SEED = 42


@contextmanager
def _blaming(source: Source, doing: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        raise source.error_for(error, doing) from None


def _require(module: Any, source: Source, names: list[str]) -> None:
    missing = [name for name in names if not hasattr(module, name)]
    if missing:
        raise UserError(f"{source.path} defines no {missing[0]}; the task comes first, and then the answer")


def _compute_in_dtype_of_inputs(model: Any) -> None:
    """Has the tensors that a model makes in its forward pass, such as an initial state, follow its inputs."""

    def before(_: Any, inputs: Any) -> None:
        if any(isinstance(leaf, torch.Tensor) and leaf.dtype == torch.float64 for leaf in leaves(inputs)):
            torch.set_default_dtype(torch.float64)

    model.register_forward_pre_hook(before)
    model.register_forward_hook(lambda *_: torch.set_default_dtype(torch.float32), always_call=True)


class Task:
    """The task's model and inputs, at sizes that fit."""

    def __init__(self, path: str, chosen: Mapping[str, Any], device: str) -> None:
        self.source = Source(path)
        self.device = device
        sys.path.append(str(self.source.path.resolve().parent))

        unknown = [name for name in chosen if name not in self.source.free_variables()]
        if unknown:
            known = ", ".join(self.source.free_variables()) or "none"
            raise UserError(f"--attr sets a variable of the task, and {path} has no {unknown[0]}; it has {known}")

        self.cut = cut_to_fit(self.source, chosen)
        self.variables = {**chosen, **self.cut}
        with _blaming(self.source, "loading it"):
            self.module = self.source.run("task", self.variables)
        _require(self.module, self.source, ["Model", "get_inputs", "get_init_inputs"])

        with _blaming(self.source, "Model"):
            self.model = self._build(self.module.Model)
            _compute_in_dtype_of_inputs(self.model)
            self.inputs = self.get_inputs()

            # Dropout is what makes most tasks random.
            self.is_evaluating = self.is_random()
            self.model.train(not self.is_evaluating)

    def _build(self, model_class: Any) -> Any:
        torch.manual_seed(BUILD_SEED)
        arguments = self.module.get_init_inputs()
        torch.manual_seed(BUILD_SEED)
        return model_class(*arguments).to(self.device)

    def get_inputs(self) -> Any:
        inputs = list(self.module.get_inputs())
        return map_leaves(lambda leaf: leaf.to(self.device) if isinstance(leaf, torch.Tensor) else leaf, inputs)

    def copied_inputs(self) -> Any:
        return map_leaves(lambda leaf: leaf.clone() if isinstance(leaf, torch.Tensor) else leaf, self.inputs)

    def _run_and_restore(self, inputs: Any) -> list[Any]:
        buffers = {name: buffer.clone() for name, buffer in self.model.named_buffers()}
        with torch.no_grad():
            returned = torch.func.functional_call(self.model, buffers, tuple(inputs))
        return [leaf for leaf in leaves(returned) if isinstance(leaf, torch.Tensor)]

    def is_random(self) -> bool:
        """Returns whether the model gives other outputs for the same inputs."""
        first, second = (self._run_and_restore(self.copied_inputs()) for _ in range(2))
        return not all(torch.allclose(a, b, rtol=1e-4, atol=1e-6, equal_nan=True) for a, b in zip(first, second))

    def overwritten_inputs(self) -> list[int]:
        """Returns the positions of the inputs that the model itself writes to, as an answer then may."""
        inputs = self.copied_inputs()
        versions = [getattr(given, "_version", None) for given in inputs]
        self._run_and_restore(inputs)
        return [k for k, given in enumerate(inputs) if getattr(given, "_version", None) != versions[k]]

    def names_of_sizes(self) -> dict[int, str]:
        """Returns the task's name for each size that only one of its variables has."""
        sizes = [(value, name) for name, value in vars(self.module).items() if type(value) is int and name.isascii()]
        return {size: name for size, name in sizes if [other for other, _ in sizes].count(size) == 1 and len(name) < 32}

    def load_answer(self, source: Source) -> Any:
        """Returns the answer's model. As in KernelBench, it sees what the task has defined."""
        sys.path.append(str(source.path.resolve().parent))
        if self.device == "cpu" and not triton_emulation.current():
            os.environ.setdefault("TRITON_INTERPRET", "1")

        inherited = {name: value for name, value in vars(self.module).items() if not name.startswith("__")}
        inherited.pop("ModelNew", None)
        functions = self._shared_functions()
        with _blaming(source, "loading it"):
            module = source.run("answer", self.variables, inherited)
        _require(module, source, ["ModelNew"])

        with _blaming(source, "ModelNew"):
            answer = self._build(module.ModelNew).train(not self.is_evaluating)

        for (owner, name), function in functions.items():
            if getattr(owner, name, None) != function:
                raise CannotCheckError(
                    f"the answer replaces {owner.__name__}.{name}, so the task is no reference for it"
                )
        return answer

    def _shared_functions(self) -> dict[tuple[Any, str], Any]:
        """Returns the functions that the task's model may call and an answer could replace, by owner and name."""
        names: list[tuple[Any, str]] = [
            (torch, name) for name, value in vars(torch).items() if inspect.isbuiltin(value)
        ]
        names += [(torch.nn.functional, name) for name in vars(torch.nn.functional)]
        names += [(torch.Tensor, name) for name in dir(torch.Tensor)]
        names += [(type(part), "forward") for part in self.model.modules()]

        found = {(owner, name): getattr(owner, name, None) for owner, name in names}
        return {key: value for key, value in found.items() if inspect.isroutine(value)}
