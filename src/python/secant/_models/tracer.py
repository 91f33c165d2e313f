"""Runs a model, forward and backward, and traces it."""

from __future__ import annotations

import collections
import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from .._functions import Arguments, name_of
from . import conditions
from .nesting import (
    Place,
    copied,
    held_in_objects,
    named_arguments,
    replaced,
    replaced_arguments,
    replaced_results,
    tensors_in,
)
from .trace import WITHOUT_DROPOUT, Call, Trace, Value, is_within, joined, owner_of

# Is given the tensor or the gradient at a boundary and the dtype of any autocast, and returns the one to go on with.
Disturbance = Callable[[torch.Tensor, "torch.dtype | None"], torch.Tensor]


class RunSettings(NamedTuple):
    """How a model is run. Without `loss` or `upstream`, each output gets a random upstream gradient."""

    backward: bool = True
    loss: Callable[[Any], torch.Tensor] | None = None
    upstream: dict[str, torch.Tensor] | None = None  # by the output's name
    autocast: torch.dtype | None = None
    seed: int = 1
    disturbance: Disturbance | None = None


class _Boundary(torch.autograd.Function):
    """The same memory as a new node of autograd's graph, whose gradient is that of this one use alone."""

    @staticmethod
    def forward(context: Any, tensor: torch.Tensor, on_gradient: Callable[[torch.Tensor], torch.Tensor]) -> Any:
        context.on_gradient = on_gradient
        context.set_materialize_grads(False)
        return tensor.detach()

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        return None if gradients[0] is None else context.on_gradient(gradients[0]), None


def _visible_modules(model: torch.nn.Module) -> dict[str, torch.nn.Module]:
    """Watching the modules inside a compiled one would change what is compiled."""
    modules = dict(model.named_modules())
    compiled = [path for path, module in modules.items() if conditions.is_compiled(module)]
    return {
        path: module
        for path, module in modules.items()
        if not any(path != outer and is_within(path, outer) for outer in compiled)
    }


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested and not tensor.is_meta


def _arguments_for(model: torch.nn.Module, arguments: Arguments, settings: RunSettings, *, as_given: bool) -> Arguments:
    """Returns a copy on the model's device. Floats get its dtype if it has only one, and have gradients."""
    dtypes = {tensor.dtype for tensor in model.parameters() if tensor.is_floating_point()}
    has_tensors = next(model.parameters(), None) is not None
    device = conditions.device_of(model)

    @functools.cache
    def converted(tensor: torch.Tensor) -> torch.Tensor:
        takes_dtype = tensor.is_floating_point() and len(dtypes) == 1 and not as_given
        return tensor.detach().to(
            device if has_tensors else None, next(iter(dtypes)) if takes_dtype else None, copy=True
        )

    @functools.cache
    def tracked(tensor: torch.Tensor, wants_gradient: bool) -> torch.Tensor:
        own = converted(tensor)
        return own.requires_grad_().clone() if wants_gradient and settings.backward else own

    def prepared(place: Place, tensor: torch.Tensor) -> torch.Tensor:
        is_data = not as_given and tensor.is_floating_point() and "mask" not in place.name
        return tracked(tensor, tensor.requires_grad or is_data)

    own_tensors = replaced_arguments(model, arguments, prepared)
    kept = {id(tensor) for _, tensor in tensors_in(tuple(own_tensors))}
    return Arguments(*copied(tuple(own_tensors), lambda tensor: tensor if id(tensor) in kept else converted(tensor)))


class _Tracer:
    def __init__(self, model: torch.nn.Module, settings: RunSettings) -> None:
        self.model = model
        self.settings = settings
        self.device = conditions.device_of(model)
        self.moment = 0
        self.top = Call("", "")
        self.stack = [self.top]
        self.random_state = conditions.random_state(self.device)
        self.input_edges: list[Any] = []
        self.returned: Any = None

        # By a tensor's memory and version: the tensor, which keeps that memory from being used again, and its copy.
        self.copies: dict[tuple[Any, ...], tuple[torch.Tensor, torch.Tensor]] = {}

        # By the id of a tensor that a module returned: that tensor, and what its caller got. A hook may pass it on.
        self.handed_out: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def _copy_of(self, tensor: torch.Tensor) -> torch.Tensor:
        if not _is_plain(tensor):
            return tensor.detach()

        version = 0 if tensor.is_inference() else tensor._version
        key = (tensor.data_ptr(), version, tensor.dtype, tensor.shape, tensor.stride())
        if key not in self.copies:
            self.copies[key] = (tensor, tensor.detach().to("cpu", copy=True))
        return self.copies[key][1]

    def _next_moment(self) -> int:
        self.moment += 1
        return self.moment

    def _disturbed(self, tensor: torch.Tensor, call: Call) -> torch.Tensor:
        if self.settings.disturbance is None or not tensor.is_floating_point():
            return tensor
        return self.settings.disturbance(tensor, getattr(torch, call.autocast) if call.autocast else None)

    def _across_boundary(self, tensor: torch.Tensor, value: Value, call: Call) -> torch.Tensor:
        def on_gradient(gradient: torch.Tensor) -> torch.Tensor:
            gradient = self._disturbed(gradient, call)
            value.gradient = self._copy_of(gradient.to_dense())
            value.gradient_moment = self._next_moment()
            return gradient

        value.requires_grad = tensor.requires_grad and torch.is_grad_enabled()
        return _Boundary.apply(tensor, on_gradient) if value.requires_grad else tensor  # type: ignore[no-untyped-call]

    def _crossing(
        self, values: dict[Place, Value], call: Call, crossed: dict[int, tuple[torch.Tensor, torch.Tensor, Value]]
    ) -> Callable[[Place, torch.Tensor], torch.Tensor]:
        """Returns what notes each tensor in `values`. `crossed` gets the tensor, what goes on, and its value, by id."""

        def cross(place: Place, tensor: torch.Tensor) -> torch.Tensor:
            if not _is_plain(tensor):
                return tensor

            if id(tensor) not in crossed:
                outer = self.handed_out.get(id(tensor), (tensor, tensor))[1]
                outer = self._disturbed(outer, call) if values is call.outputs else outer
                value = Value(self._copy_of(outer), self._next_moment())
                crossed[id(tensor)] = (tensor, self._across_boundary(outer, value, call), value)

            _, passed_on, values[place] = crossed[id(tensor)]
            return passed_on

        return cross

    def _lend_parameters(self, module: torch.nn.Module, call: Call, lent: contextlib.ExitStack) -> None:
        """Puts a boundary before each, so that tied and shared ones have the gradient of each call on its own."""
        for name, parameter in module._parameters.items():
            if type(parameter) is not torch.nn.Parameter or call.is_compiled:
                continue

            value = Value(parameter.detach(), 0)
            stand_in = self._across_boundary(self._disturbed(parameter, call), value, call)
            vars(stand_in).update(vars(parameter))
            lent.enter_context(conditions.with_entry(module._parameters, name, stand_in))
            if value.requires_grad:
                call.parameter_gradients[joined(call.path, name)] = value

        for name, buffer in module._buffers.items():
            if buffer is not None and self.settings.disturbance is not None:
                lent.enter_context(conditions.with_entry(module._buffers, name, self._disturbed(buffer, call)))

    def _note_random_numbers(self) -> None:
        state = conditions.random_state(self.device)
        self.stack[-1].draws_random_numbers |= not state.equal(self.random_state)
        self.random_state = state

    def _begin(self, path: str, module: torch.nn.Module) -> Call:
        self._note_random_numbers()
        call = Call(path, name_of(module), is_compiled=conditions.is_compiled(module))
        self.stack[-1].children.append(call)

        # A module may turn autocast on for its own code and its children's.
        autocast = conditions.autocast_dtype(self.device)
        call.autocast = str(autocast).removeprefix("torch.") if autocast else None
        self.stack[-1].autocast = self.stack[-1].autocast or call.autocast
        return call

    def traced_call(self, path: str, module: torch.nn.Module, run: Any, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return run(*args, **kwargs)

        call = self._begin(path, module)
        call.arguments = Arguments(*copied((args, kwargs), self._copy_of))
        given: dict[int, tuple[torch.Tensor, torch.Tensor, Value]] = {}
        arguments = replaced_arguments(
            module, Arguments(args, kwargs), self._crossing(call.inputs, call, given), in_place=True
        )
        paths_before = [place for place, _ in tensors_in(tuple(arguments))]

        self.stack.append(call)
        with contextlib.ExitStack() as lent:
            lent.callback(self.stack.pop)
            self._lend_parameters(module, call, lent)
            returned = run(*arguments.positional, **arguments.keywords)
            self._note_random_numbers()

        call.alters_containers = [place for place, _ in tensors_in(tuple(arguments))] != paths_before
        self._give_back(arguments, given)
        self._note_other_arguments(module, call, arguments)
        return self._hand_out(call, returned)

    def _note_other_arguments(self, module: torch.nn.Module, call: Call, arguments: Arguments) -> None:
        """A tensor that has not changed has the very copy that it had before the call."""
        assert call.arguments is not None
        named = named_arguments(module, arguments)
        call.settings = {name: value for name, value in named.items() if isinstance(value, (int, float))}

        before = held_in_objects(named_arguments(module, call.arguments))
        after = {path: self._copy_of(tensor) for path, tensor in held_in_objects(named).items() if _is_plain(tensor)}
        call.stored = {path: tensor for path, tensor in after.items() if tensor is not before.get(path)}

    def _give_back(self, arguments: Arguments, given: dict[int, tuple[torch.Tensor, torch.Tensor, Value]]) -> None:
        """Notes which inputs were written to, and leaves the caller's lists with its own tensors."""
        for _, inner, value in given.values():
            if self._copy_of(inner) is not value.tensor:
                value.overwritten = self._copy_of(inner)

        callers = {id(inner): tensor for tensor, inner, _ in given.values()}
        replaced(tuple(arguments), lambda _, tensor: callers.get(id(tensor), tensor), in_place=True)

    def _hand_out(self, call: Call, returned: Any) -> Any:
        results: dict[int, tuple[torch.Tensor, torch.Tensor, Value]] = {}
        returned = replaced_results(returned, self._crossing(call.outputs, call, results))
        call.returned = replaced(returned, lambda _, tensor: self._copy_of(tensor))

        self.handed_out |= {key: (inner, outer) for key, (inner, outer, _) in results.items() if inner.grad_fn}
        return returned

    def _upstream_for(self, name: str, output: torch.Tensor, generator: torch.Generator) -> torch.Tensor | None:
        """Each row of a random gradient has a norm of about 1, as that of a cross entropy does."""
        if self.settings.upstream is not None:
            return self.settings.upstream[name].to(output) if name in self.settings.upstream else None

        drawn = torch.randn(output.shape, generator=generator) if output.ndim else torch.ones(())
        return (drawn / math.sqrt(max(output.shape[-1], 1) if output.ndim else 1)).to(output)

    def backward(self) -> None:
        returned = self.returned
        outputs = tensors_in(returned if self.settings.loss is None else self.settings.loss(returned))
        generator = torch.Generator().manual_seed(self.settings.seed)
        pairs = [
            (out, self._upstream_for(f"output{path}", out, generator)) for path, out in outputs if out.requires_grad
        ]
        pairs = [(out, upstream) for out, upstream in pairs if upstream is not None]

        parameters = {name: tensor for name, tensor in self.model.named_parameters() if tensor.requires_grad}
        edges = [*parameters.values(), *self.input_edges]
        if not pairs or not edges:
            return

        totals = torch.autograd.grad(
            [out for out, _ in pairs], edges, [upstream for _, upstream in pairs], allow_unused=True
        )
        self._attribute_other_parameters(dict(zip(parameters, totals)))

    def _attribute_other_parameters(self, totals: dict[str, torch.Tensor | None]) -> None:
        """A parameter that had no boundary belongs to the nearest module that was called, if that was called once."""
        calls = collections.defaultdict(list)
        for call in self.top.children[0].with_descendants():
            calls[call.path].append(call)
        lent = {
            value.tensor.data_ptr()
            for same in calls.values()
            for call in same
            for value in call.parameter_gradients.values()
        }

        for name, total in totals.items():
            parameter = self.model.get_parameter(name)
            path = owner_of(name)
            while path not in calls:
                path = owner_of(path)

            if parameter.data_ptr() not in lent and len(calls[path]) == 1:
                gradient = None if total is None else total.to_dense().cpu()
                calls[path][0].parameter_gradients[name] = Value(
                    parameter.detach(), 0, True, gradient, self._next_moment()
                )

    def run(self, arguments: Arguments) -> None:
        # An input may be written to, and then stands for another node.
        tracked = [tensor for _, tensor in tensors_in(tuple(arguments)) if tensor.requires_grad]
        self.input_edges = [torch.autograd.graph.get_gradient_edge(tensor) for tensor in tracked]

        with contextlib.ExitStack() as watched:
            for path, module in _visible_modules(self.model).items():
                entry = conditions.entry_point_of(module)
                traced = functools.partial(self.traced_call, path, module, getattr(module, entry))
                watched.enter_context(conditions.overriding(module, entry, traced))

            with conditions.autocasting(self.device, self.settings.autocast):
                self.returned = self.model(*arguments.positional, **arguments.keywords)


def _copies_of_buffers(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: buffer.detach().clone() for name, buffer in model.named_buffers(remove_duplicate=False)}


def trace_run(
    model: torch.nn.Module,
    arguments: Arguments,
    settings: RunSettings,
    *,
    as_given: bool = False,
    is_trusted: bool = False,
) -> Trace:
    """Traces one call of a model, and leaves the model and the arguments as they were.

    With `as_given` the arguments keep their dtypes. Of a trusted model only the forward pass is needed.
    """
    buffers = _copies_of_buffers(model)
    dropout = conditions.WithoutDropout()
    is_training = any(module.training for module in model.modules())

    with (
        torch.inference_mode(False),
        torch.set_grad_enabled(settings.backward),
        conditions.leaving_no_mark(model),
        conditions.without_checkpointing(),
        conditions.without_nested_tensors(model),
    ):
        torch.manual_seed(settings.seed)
        tracer = _Tracer(model, settings)
        arguments = _arguments_for(model, arguments, settings, as_given=as_given)
        with dropout if is_training else contextlib.nullcontext():
            tracer.run(arguments)
        later_buffers = _copies_of_buffers(model)
        if settings.backward and not is_trusted:
            with conditions.autocasting(tracer.device, None):
                tracer.backward()

    parameters = {name: tensor.detach() for name, tensor in model.named_parameters(remove_duplicate=False)}
    notes = [WITHOUT_DROPOUT] if dropout.has_acted else []
    return Trace(tracer.top.children[0], parameters, buffers, notes, later_buffers)
