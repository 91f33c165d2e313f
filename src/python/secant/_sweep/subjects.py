"""A function that is called at whatever shapes, strides and dtypes the library's arrays have, in each framework."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _triton_emulation as triton_emulation
from .._arrays import Array, holds_floats, is_torch, numpy_dtype, to_array, to_tensor, torch_dtype
from .._functions import Arguments, Function
from .._jax_subject import jax_gradients
from .._memory import Arena, poisoning_numpy
from .._subject import Operand, Subject
from .._torch_modules import SavedBuffers, named_tensors, plain_name
from .._torch_subject import backward_through
from .._vjp_subject import gradients_from_vjp
from .observer import Observer
from .parameters import Parameter
from .problem import Problem, Sizes


class Target(NamedTuple):
    """A function, and how it is to be run."""

    function: Function
    framework: str  # "torch", "jax" or "numpy"
    device: Any = "cpu"
    vjp: Function | None = None
    observer: Observer = Observer()


class SweptSubject(Subject):
    """Its inputs are all the tensors of a signature, integers too, and then a module's parameters."""

    # Whether the framework has strides and addresses for a function to get wrong.
    has_layouts = True

    def __init__(self, target: Target, problem: Problem, parameters: Sequence[Parameter] = ()) -> None:
        super().__init__(target.function, Arguments((), {}))
        self.target = target
        self.problem = problem
        self.arena = Arena()
        self.sizes = Sizes({}, {})
        self.input_names = problem.input_names + [plain_name(parameter.name) for parameter in parameters]

        first_bound = len(problem.input_names) - len(problem.bound_parameters)
        self.parameters = {name: index for index, name in enumerate(problem.bound_parameters, first_bound)}
        for index, parameter in enumerate(parameters, len(problem.input_names)):
            owned = self.reference_parameters if parameter.is_of_reference else self.parameters
            owned[parameter.name] = index

    def describe_inputs(self, values: Sequence[Array], has_gradient: Sequence[bool]) -> None:
        """Takes the dtypes of the inputs from some values, which is all that stays the same from case to case."""
        self.inputs = list(map(Operand, self.input_names, map(self._template, values), has_gradient))

    def _template(self, values: Array) -> Any:
        """Returns a tensor of the framework with the dtype of an array."""
        raise NotImplementedError

    def call(self, function: Function, inputs: Sequence[Any], state: dict[str, Any] | None = None) -> Any:
        returned = self.problem.arguments(function, inputs, self.sizes).given_to(function, state)
        return self.problem.outputs(returned, inputs)

    def make_inputs(self, values: Sequence[Array]) -> list[Any]:
        return [self.arena.lend(operand.name, array, operand.tensor) for operand, array in zip(self.inputs, values)]

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        self.arena.start(self.arena.fill)
        self.latest_outputs = []
        self.latest_inputs = self.make_inputs(values)
        with self.running("forward"):
            return self.take_outputs(self.call(self.function, self.latest_inputs))

    def why_no_backward(self) -> str | None:
        """Returns why the latest forward pass can have no backward pass, or None if it may have one."""
        return None

    def random_state(self) -> object:
        """Returns something that changes whenever the framework draws random numbers from its global generator."""
        return None

    def _watching_memory(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def running(self, phase: str) -> Iterator[None]:
        """Surrounds the user's code in a pass."""
        self.target.observer.enter(phase)
        try:
            with self._watching_memory():
                yield
        finally:
            self.target.observer.enter("checker")


class NumpySubject(SweptSubject):
    """Takes its gradients from the user's vjp, if there is one."""

    def _template(self, values: Array) -> Any:
        return np.zeros(0, numpy_dtype(values))

    def _watching_memory(self) -> contextlib.AbstractContextManager[Any]:
        return poisoning_numpy(self.arena)

    def why_no_backward(self) -> str | None:
        return "there is no vjp=" if self.target.vjp is None else None

    def random_state(self) -> object:
        state = np.random.get_state(legacy=False)["state"]
        return state["pos"], state["key"].tobytes()

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        vjp = self.target.vjp
        assert vjp is not None
        douts = [np.zeros_like(out) if dout is None else dout for out, dout in zip(self.latest_outputs, upstream)]

        with self.running("backward"):
            gradients = gradients_from_vjp(vjp, self.problem.arguments(vjp, self.latest_inputs, self.sizes), douts)
        of_floats = iter(gradients)
        return [next(of_floats) if holds_floats(to_array(tensor)) else None for tensor in self.latest_inputs]


class JaxSubject(SweptSubject):
    """Takes its gradients from jax.vjp."""

    has_layouts = False

    def _template(self, values: Array) -> Any:
        return sys.modules["jax"].numpy.asarray(np.zeros(0, numpy_dtype(values)))

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        with self.running("backward"):
            return jax_gradients(self, self.function, self.latest_inputs, upstream)


class TorchSubject(SweptSubject):
    """Takes its gradients from autograd. A module's parameters are written in place, as an optimiser does it."""

    def __init__(self, target: Target, problem: Problem, parameters: Sequence[Parameter] = ()) -> None:
        super().__init__(target, problem, parameters)
        self.torch = sys.modules["torch"]
        self.buffers = SavedBuffers(self.module)

        tensors = named_tensors(self.module)
        self.module_tensors = {index: tensors[name] for name, index in self.parameters.items()}

        # Of the latest forward pass: the leaf of each input that has a gradient, by its index.
        self.variables: dict[int, Any] = {}

    def _template(self, values: Array) -> Any:
        return self.torch.empty(0, dtype=torch_dtype(values), device=self.target.device)

    def _watching_memory(self) -> contextlib.AbstractContextManager[Any]:
        from .._torch_memory import allocating_in

        emulation = triton_emulation.current()
        if emulation:
            emulation.arena = self.arena
        return allocating_in(self.arena)

    def make_inputs(self, values: Sequence[Array]) -> list[Any]:
        self.buffers.restore()
        self.variables = {}
        return [self._make_input(index, array) for index, array in enumerate(values)]

    def _make_input(self, index: int, values: Array) -> Any:
        from .._torch_memory import tracked

        operand = self.inputs[index]
        if index in self.module_tensors:
            parameter = self.module_tensors[index]
            parameter.detach().copy_(to_tensor(values, operand.tensor))
            if operand.has_gradient and parameter.requires_grad:
                self.variables[index] = parameter
            return parameter

        tensor = self.arena.lend(operand.name, values, operand.tensor)
        if operand.has_gradient:
            self.variables[index], tensor = tracked(tensor)
        return tensor

    def forward(self, values: Sequence[Array]) -> list[tuple[str, Any]]:
        with self.torch.set_grad_enabled(any(operand.has_gradient for operand in self.inputs)):
            return super().forward(values)

    def why_no_backward(self) -> str | None:
        is_tracked = any(is_torch(output) and output.requires_grad for output in self.latest_outputs)
        return None if is_tracked else "no output requires a gradient"

    def random_state(self) -> object:
        is_on_gpu = self.torch.device(self.target.device).type == "cuda"
        state = self.torch.cuda.get_rng_state(self.target.device) if is_on_gpu else self.torch.get_rng_state()
        return state.numpy().tobytes()

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        with self.running("backward"):
            gradients = backward_through(self.latest_outputs, upstream, self.variables)
        return [gradients.get(index) for index in range(len(self.inputs))]

    def restore(self) -> None:
        self.buffers.restore()


def swept_subject(target: Target, problem: Problem, parameters: Sequence[Parameter] = ()) -> SweptSubject:
    """Returns the subject of a target's framework."""
    kinds = {"torch": TorchSubject, "jax": JaxSubject, "numpy": NumpySubject}
    return kinds[target.framework](target, problem, parameters)
