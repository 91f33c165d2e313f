"""Watches a training loop for NaN and Inf.

While all is well it looks only at the model's outputs, the few operations outside the model, the gradients after a
backward pass, and the weights after a step. When one is not finite, it runs the model's call again to find the origin.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import os
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode

from .._functions import Arguments
from .._result import Result, inconclusive, with_lines
from .._settings import conclude
from . import conditions
from .comparison import save_to
from .nesting import copied, tensors_in
from .origin import Follower, Origin, extremes, floats_in, is_finite, is_meant_as_mask, users_line
from .trace import owner_of, shown

BACKWARD_FUNCTIONS = (torch.Tensor.backward, torch.autograd.backward)

# The square of a gradient below this is finite, so an optimiser's moments need no look.
HARMLESS_GRADIENT = 1e18

OUTSIDE = "the optimiser's further parameter"

# So many of the model's calls are kept for one backward pass.
MOST_KEPT_CALLS = 64


@dataclasses.dataclass
class _KeptCall:
    """What it takes to run a call of the model again."""

    arguments: Arguments
    random_state: torch.Tensor
    autocast: torch.dtype | None
    upstream: dict[int, torch.Tensor] = dataclasses.field(default_factory=dict)  # by the output's position


def _described_range(tensor: torch.Tensor) -> str:
    finite = tensor[tensor.isfinite()]
    counts = {"NaN": int(tensor.isnan().sum()), "Inf": int(tensor.isinf().sum())}
    parts = [f"from {float(finite.min()):.4g} to {float(finite.max()):.4g}"] if finite.numel() else []
    parts += [f"{count} {kind}" for kind, count in counts.items() if count]
    return f"{str(tensor.dtype).removeprefix('torch.')} {list(tensor.shape)}, {', '.join(parts)}"


def _norm_on_cpu(tensor: torch.Tensor) -> float:
    """There a dot product takes half the time of PyTorch's norm."""
    if tensor.dtype != torch.float32 or not tensor.is_contiguous():
        return float(torch.linalg.vector_norm(tensor))

    flat = tensor.view(-1)
    return math.sqrt(flat.dot(flat).item())


def _norms(tensors: list[torch.Tensor]) -> list[float]:
    """A GPU is waited for only once."""
    if all(tensor.is_cpu for tensor in tensors):
        return [_norm_on_cpu(tensor.detach()) for tensor in tensors]

    norms = torch._foreach_norm(tensors)
    return torch.stack([norm.to(tensors[0].device, torch.float32) for norm in norms]).tolist()


def _first_that_is_not_finite(tensors: list[torch.Tensor]) -> tuple[int | None, float]:
    """Returns its position or None, and the largest norm. A norm may overflow by itself, so that is looked into."""
    if not tensors:
        return None, 0

    norms = _norms(tensors)
    suspects = (k for k, norm in enumerate(norms) if not math.isfinite(norm) and not is_finite(tensors[k]))
    return next(suspects, None), max(norms)


class Watcher(TorchFunctionMode):
    """As a mode it sees the operations outside the model and the optimiser, for which it steps aside."""

    def __init__(
        self,
        model: torch.nn.Module,
        save: str | os.PathLike[str] | None,
        on_failure: Callable[[Result], None],
        *,
        raise_exception: bool,
    ) -> None:
        super().__init__()
        self.model = model
        self.save = save
        self.on_failure = on_failure
        self.raise_exception = raise_exception
        self.device = conditions.device_of(model)
        self.result: Result | None = None  # the first failure

        self.calls = 0
        self.steps = 0
        self.kept: list[_KeptCall] = []
        self.scaler: Any = None  # the one that has scaled the coming backward pass
        self.largest_gradient = 0.0
        self.has_masked_outputs = False
        self.scaled_passes = 0

        # The buffers that may be running statistics: the path of each one's module, that module, and its name.
        self.statistics = [
            (path, module, name)
            for path, module in model.named_modules()
            for name, buffer in module.named_buffers(recurse=False)
            if buffer.ndim < 2 and floats_in(buffer) and is_finite(buffer)
        ]

        # Of the present backward pass, for each operation outside the model: its name, line, upstream and gradients.
        self.loss_nodes: list[tuple[str, str, list[torch.Tensor], list[torch.Tensor]]] = []

    # ---- Stepping aside ----

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        is_on_top = torch.overrides._get_current_function_mode() is self  # type: ignore[no-untyped-call]
        with torch.overrides._pop_mode_temporarily() if is_on_top else contextlib.nullcontext():
            yield

    @contextlib.contextmanager
    def watching(self, around_call: Callable[[], contextlib.AbstractContextManager[Any]]) -> Iterator[None]:
        """`around_call` gives a context for each call of the model."""
        model = self.model
        self.run_model = getattr(model, conditions.entry_point_of(model))
        self.around_call = around_call
        scale = torch.amp.GradScaler.scale

        def noting_scaler(scaler: Any, outputs: Any) -> Any:
            self.scaler = scaler if scaler.is_enabled() else None
            with self.aside():
                return scale(scaler, outputs)

        with contextlib.ExitStack() as changes:
            changes.enter_context(conditions.intercepting(model, self._call_model))
            changes.enter_context(conditions.overriding(torch.amp.GradScaler, "scale", noting_scaler))
            changes.enter_context(register_optimizer_step_pre_hook(self._before_step))
            changes.enter_context(register_optimizer_step_post_hook(self._after_step))
            changes.enter_context(self)
            self.in_step = changes.enter_context(contextlib.ExitStack())
            yield

    # ---- Reporting ----

    def fail(self, result: Result) -> None:
        if self.result is None:
            self.result = result
            self.on_failure(result)
            conclude(result, self.raise_exception)

    def result_without_failure(self, verified: int) -> Result:
        title = type(self.model).__name__
        if self.calls == 0:
            return inconclusive(title, "the model itself was never called; if you call it compiled, watch that")
        if self.scaled_passes > 0 and self.steps == 0:
            return inconclusive(title, "the gradient scaler let no step be taken")

        verification = f"; {verified} calls of modules were verified" if verified else ""
        message = f"PASS  {title}   no NaN or Inf in {self.calls} calls and {self.steps} steps{verification}"
        return Result("pass", math.inf, message, cases=self.calls)

    def _report(self, origin: Origin) -> None:
        kind = "NaN" if origin.result.isnan().any() else "Inf"
        index = tuple((origin.result.isnan() if kind == "NaN" else origin.result.isinf()).nonzero()[0].tolist())
        place = (
            "outside the model"
            if origin.module is None
            else f"{shown(origin.module)} ({type(self.model.get_submodule(origin.module)).__name__})"
        )
        saved = save_to({**origin.inputs, "result": origin.result}, self.save, "secant-nonfinite-")

        cause = (
            f"{origin.given} is not finite as {origin.op} gets it"
            if origin.given
            else f"{origin.op} gives the first {kind}, at {origin.written or ''}{list(index)}"
        )
        result = Result(
            "fail",
            math.inf,
            f"FAIL  {place}   {origin.direction}, in call {self.calls} of the model and after {self.steps} steps",
            tensor=origin.given or origin.written,
            index=index,
            diagnosis="nonfinite",
            module=origin.module,
            op=origin.op,
            direction=origin.direction,
            source=origin.source,
            saved=saved,
        )
        ranges = [
            f"{name}: {_described_range(tensor)}"
            for name, tensor in (origin.inputs | {"result": origin.result}).items()
        ]
        self.fail(with_lines(result, [cause, f"at {origin.source}", *ranges, f"saved: {saved}"]))

    def _copy(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().to_dense().to("cpu", copy=True)

    # ---- The model ----

    def _replay(self, call: _KeptCall) -> Origin | None:
        """Returns the origin of what is not finite among the call's outputs or its gradients, or None."""
        arguments = Arguments(*copied(tuple(call.arguments), torch.clone))
        parameters = dict(self.model.named_parameters())
        given = {
            f"the input{path}".replace(".0.", " ", 1).replace(".1.", " ", 1): tensor
            for path, tensor in tensors_in(tuple(arguments))
        }
        follower = Follower(self.model, given | parameters | dict(self.model.named_buffers()))

        with contextlib.ExitStack() as context:
            context.enter_context(conditions.leaving_no_mark(self.model))
            context.enter_context(conditions.without_checkpointing())
            context.enter_context(conditions.without_compiling())
            context.enter_context(torch.set_grad_enabled(bool(call.upstream)))
            conditions.set_random_state(self.device, call.random_state)
            with follower.following_modules(), conditions.autocasting(self.device, call.autocast), follower:
                results = outputs = floats_in(self.run_model(*arguments.positional, **arguments.keywords))

            if call.upstream:
                trained = [parameter for parameter in parameters.values() if parameter.requires_grad]
                with conditions.autocasting(self.device, None), follower:
                    gradients = torch.autograd.grad(
                        [outputs[k] for k in call.upstream], trained, list(call.upstream.values()), allow_unused=True
                    )
                results = floats_in(gradients)

        origins = (
            follower.origin_of(result) or (follower.first if call.upstream else None)
            for result in results
            if not is_finite(result)
        )
        return next((origin for origin in origins if origin is not None), None)

    def _check_outputs(self, outputs: list[torch.Tensor], call: _KeptCall) -> None:
        """Once the outputs have had a mask's -Inf, that alone starts no search."""
        for output in outputs:
            least, most = extremes(output)
            if most < math.inf and (least > -math.inf or self.has_masked_outputs):
                continue

            origin = self._replay(call)
            if origin is None and most < math.inf:
                self.has_masked_outputs = True
            else:
                unrepeated = Origin("", "a call that does not repeat", "forward", users_line(), {}, self._copy(output))
                self._report(origin or unrepeated)
                return

    def _check_buffers(self) -> None:
        buffers = [owner._buffers[name] for _, owner, name in self.statistics]
        position, _ = _first_that_is_not_finite(buffers)
        if position is not None:
            path, _, name = self.statistics[position]
            wrong = self._copy(buffers[position])
            self._report(Origin(path, "the update of a buffer", "forward", users_line(), {}, wrong, written=name))

    def _call_model(self, run: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.result is not None:
            return run(*args, **kwargs)

        with self.aside():
            self.calls += 1
            arguments = Arguments(*copied((args, kwargs), lambda tensor: tensor.detach().clone()))
            call = _KeptCall(arguments, conditions.random_state(self.device), conditions.autocast_dtype(self.device))
            with self.around_call():
                returned = run(*args, **kwargs)

            outputs = floats_in(returned)
            self._check_outputs(outputs, call)
            if self.model.training and self.result is None:
                self._check_buffers()
            for position, output in enumerate(outputs):
                if output.grad_fn is not None:
                    output.register_hook(functools.partial(self._note_upstream, call, position))  # type: ignore[no-untyped-call]
            return returned

    def _note_upstream(self, call: _KeptCall, position: int, gradient: torch.Tensor | None) -> None:
        if gradient is None:
            return
        if not call.upstream:
            self.kept = [*self.kept[1 - MOST_KEPT_CALLS :], call]
        call.upstream[position] = gradient

    # ---- Outside it ----

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_compiling():
            return function(*args, **(kwargs or {}))
        if function in BACKWARD_FUNCTIONS:
            return self._backward(function, args, kwargs or {})

        returned = function(*args, **(kwargs or {}))
        is_in_graph = isinstance(returned, torch.Tensor) and returned.grad_fn is not None
        if is_in_graph and self.result is None and getattr(function, "__name__", "") != "__get__":
            self._check_operation(getattr(function, "__name__", "an operation"), floats_in((args, kwargs)), returned)
        return returned

    def _check_operation(self, name: str, operands: list[torch.Tensor], result: torch.Tensor) -> None:
        if result._is_view() or not floats_in(result):
            return

        source = users_line()
        result.grad_fn.register_hook(functools.partial(self._check_node, name, source))  # type: ignore[union-attr]
        if is_finite(result) or is_meant_as_mask(name, operands, result):
            return

        inputs = {f"input{k}": self._copy(operand) for k, operand in enumerate(operands)}
        given = next((key for key, operand in inputs.items() if operand.isnan().any()), None)
        self._report(Origin(None, name, "forward", source, inputs, self._copy(result), given=given))

    def _check_node(self, name: str, source: str, gradients: Any, upstream: Any) -> None:
        """The gradient of the loss is large and seldom wrong, so it is looked at only if a weight's is."""
        self.loss_nodes.append((name, source, floats_in(upstream), floats_in(gradients)))

    def _origin_in_loss(self) -> Origin | None:
        for name, source, upstream, gradients in self.loss_nodes:
            wrong = next((gradient for gradient in gradients if not is_finite(gradient)), None)
            if wrong is not None:
                inputs = {f"upstream{k}": self._copy(gradient) for k, gradient in enumerate(upstream)}
                return Origin(None, name, "backward", source, inputs, self._copy(wrong))
        return None

    def _backward(self, function: Any, args: Any, kwargs: Any) -> Any:
        self.kept = []
        self.loss_nodes = []
        returned = function(*args, **kwargs)

        # A scaler skips the step and lowers its scale. Below 1, that is no longer what makes a gradient overflow.
        scaler, self.scaler = self.scaler, None
        self.scaled_passes += scaler is not None
        if self.result is None and (scaler is None or scaler.get_scale() < 1):
            self._check_gradients()
        self.kept = []
        self.loss_nodes = []
        return returned

    def _check_gradients(self) -> None:
        named = [(name, tensor.grad) for name, tensor in self.model.named_parameters() if tensor.grad is not None]
        gradients = [gradient._values() if gradient.is_sparse else gradient for _, gradient in named]
        position, self.largest_gradient = _first_that_is_not_finite(gradients)
        if position is None:
            return

        name, gradient = named[position]
        unrepeated = Origin(
            owner_of(name), f"the sum of {name}.grad", "backward", users_line(), {}, self._copy(gradient)
        )
        replays = (self._replay(call) for call in self.kept)
        self._report(self._origin_in_loss() or next((origin for origin in replays if origin), unrepeated))

    # ---- The optimiser ----

    def _before_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        """With a closure, a step runs the model and the loss itself."""
        has_closure = any(map(callable, (*args[1:], *kwargs.values())))
        if not has_closure:
            self.in_step.enter_context(self.aside())

    def _after_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        try:
            with self.aside():
                if self.result is None:
                    self._check_step(optimizer)
        finally:
            self.in_step.close()
        self.steps += 1

    def _check_step(self, optimizer: Any) -> None:
        updated = {id(tensor): tensor for group in optimizer.param_groups for tensor in group["params"]}
        parameters = {name: tensor for name, tensor in self.model.named_parameters() if id(tensor) in updated}
        inside = set(map(id, parameters.values()))
        outside = [tensor for key, tensor in updated.items() if key not in inside and inside]
        parameters |= {f"{OUTSIDE} {k}": tensor for k, tensor in enumerate(outside)}
        watched = [(name, "", tensor.detach()) for name, tensor in parameters.items()]

        # A scaler's gradients were not looked at after the backward pass.
        if self.scaled_passes > 0:
            gradients = floats_in([tensor.grad for tensor in parameters.values()])
            _, self.largest_gradient = _first_that_is_not_finite(gradients)

        for name, tensor in parameters.items():
            if tensor.dtype == torch.float16 or self.largest_gradient > HARMLESS_GRADIENT:
                watched += [
                    (name, path, state)
                    for path, state in tensors_in(optimizer.state.get(tensor, {}))
                    if state.is_floating_point()
                ]

        position, _ = _first_that_is_not_finite([tensor for _, _, tensor in watched])
        if position is None:
            return

        name, state_name, wrong = watched[position]
        parameter = parameters[name]
        inputs = {"grad": parameter.grad} | {
            path[1:]: state for path, state in tensors_in(optimizer.state.get(parameter, {}))
        }
        copies = {key: self._copy(tensor) for key, tensor in inputs.items() if tensor is not None}
        op = f"{type(optimizer).__name__}.step"
        module = None if name.startswith(OUTSIDE) else owner_of(name)
        origin = Origin(module, op, "step", users_line(), copies, self._copy(wrong), written=name + state_name)
        if "grad" in copies and not is_finite(copies["grad"]):
            origin.given = f"{name}.grad, which was changed after the backward pass,"
        self._report(origin)
