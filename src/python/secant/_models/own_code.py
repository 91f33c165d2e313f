"""The own code of a trusted module as a reference in float64.

Its children are not run. What the candidate's children returned stands in for theirs, and what it passes to them is
among its results. So no rounding comes in from elsewhere, and a fault shows in the one module that has it.
"""

from __future__ import annotations

import collections
import contextlib
import functools
from typing import Any, NamedTuple

import torch

from .._functions import Arguments
from . import conditions
from .float64 import Habits, in_float64, widened
from .matching import Correspondence, Match
from .nesting import Place, copied, held_in_objects, named_arguments, replaced_arguments, replaced_results
from .trace import Value, is_within


class Claim(NamedTuple):
    """Something that the candidate's own code computed."""

    tensor: torch.Tensor
    moment: int
    is_gradient: bool
    is_buffer: bool = False


class OwnCode:
    """`inputs` are all that the candidate's own code was given, and `claims` all that it computed, by name."""

    def __init__(self, match: Match, model: torch.nn.Module, correspondence: Correspondence) -> None:
        self.match = match
        self.model = model
        self.correspondence = correspondence
        self.module = model.get_submodule(match.trusted.path)

        # The values that come in, and those that go out, with their names.
        self.sources: dict[Value, str] = {}
        self.sinks: dict[Value, str] = {}
        self._name_values()

        self.state = self._wide_state()
        self.parameters: dict[str, torch.Tensor] = {}  # those whose gradients are claimed, by the claim's name
        self.unchecked: list[str] = []
        self.habits = Habits()
        self.inputs = self._inputs()
        self.claims = self._claims()

    def _name_values(self) -> None:
        match = self.match
        for place in match.inputs.values():
            self.sources.setdefault(match.own.inputs[place], place.name)

        uses: collections.Counter[str] = collections.Counter()
        for child in match.children:
            name = child.own.path.removeprefix(match.own.path).removeprefix(".")
            uses[name] += 1
            name += f"#{uses[name]}" if uses[name] > 1 else ""

            for place in child.inputs.values():
                self.sinks.setdefault(child.own.inputs[place], f"{name}({place.name})")
            for place in child.outputs.values():
                self.sources.setdefault(child.own.outputs[place], f"{name}.{place.name}")

        for place in match.outputs.values():
            self.sinks.setdefault(match.own.outputs[place], place.name)

    def _wide_state(self) -> dict[str, torch.Tensor]:
        """Returns the weights of the own code. They have the candidate's values, so that their rounding is no error."""
        traces = self.correspondence
        own = traces.own.parameters | traces.own.buffers
        apart = {child.trusted.path for child in self.match.children}
        parameters = dict(self.model.named_parameters(remove_duplicate=False))

        state: dict[str, torch.Tensor] = {}
        of_tied: dict[int, torch.Tensor] = {}
        for name, tensor in (parameters | traces.trusted.buffers).items():
            if not is_within(name, self.match.trusted.path) or any(is_within(name, path) for path in apart):
                continue

            if id(tensor) not in of_tied:
                wide = widened(own[traces.weights[name]] if name in traces.weights else tensor)
                is_parameter = name in parameters and wide.is_floating_point()
                of_tied[id(tensor)] = torch.nn.Parameter(wide, requires_grad=False) if is_parameter else wide
            state[name] = of_tied[id(tensor)]
        return state

    def _inputs(self) -> dict[str, Claim]:
        inputs = {name: Claim(value.tensor, value.moment, is_gradient=False) for value, name in self.sources.items()}
        for value, name in self.sinks.items():
            if value.gradient is not None:
                inputs[f"grad/{name}"] = Claim(value.gradient, value.gradient_moment, is_gradient=True)
        return inputs

    def _claims(self) -> dict[str, Claim]:
        claims = {name: Claim(value.tensor, value.moment, is_gradient=False) for value, name in self.sinks.items()}
        ended = max((value.moment for value in self.match.own.outputs.values()), default=0)
        for value, name in self.sources.items():
            is_own_input = value in self.match.own.inputs.values()
            if is_own_input and value.overwritten is not None:
                claims[f"{name} afterwards"] = Claim(value.overwritten, ended, is_gradient=False)
        for path, tensor in self._stored().items():
            claims[f"{path} afterwards"] = Claim(tensor, ended, is_gradient=False)
        for name, tensor in self._updated_buffers().items():
            claims[self.name_of_buffer(name)] = Claim(tensor, ended, is_gradient=False, is_buffer=True)

        has_lost_upstream = any(
            value.gradient is not None and value not in self.sinks for value in self.match.own.outputs.values()
        )
        if has_lost_upstream:
            self.unchecked.append("the gradients, since the trusted module lacks one of the outputs")
            return claims
        return claims | self._claimed_gradients()

    def _stored(self) -> dict[str, torch.Tensor]:
        """Returns what the own code wrote to a cache, by its path. The rest was written by the children."""
        of_children = {id(tensor) for child in self.match.children for tensor in child.own.stored.values()}
        return {path: tensor for path, tensor in self.match.own.stored.items() if id(tensor) not in of_children}

    def _updated_buffers(self) -> dict[str, torch.Tensor]:
        """Returns the candidate's values after the run, by their trusted names, of those that either model changed."""
        traces = self.correspondence
        if traces.own.later_buffers is None or traces.trusted.later_buffers is None:
            return {}

        updated = {}
        for name in self.state.keys() & traces.trusted.later_buffers.keys() & traces.weights.keys():
            own_name = traces.weights[name]
            later = traces.own.later_buffers.get(own_name)
            is_same_in_trusted = traces.trusted.later_buffers[name].equal(traces.trusted.buffers[name])
            if later is not None and not (is_same_in_trusted and later.equal(traces.own.buffers[own_name])):
                updated[name] = later.cpu()

        if updated and sum(call.path == self.match.own.path for call in traces.own.root.with_descendants()) > 1:
            self.unchecked.append("its buffers afterwards, since it is called more than once")
            return {}
        return dict(sorted(updated.items()))

    def name_of_buffer(self, name: str) -> str:
        return f"{name.removeprefix(self.match.trusted.path).removeprefix('.')} afterwards"

    def _claimed_gradients(self) -> dict[str, Claim]:
        """A gradient that never came is zero, and is due when the last upstream gradient has come."""
        due = 1 + max((claim.moment for claim in self.inputs.values()), default=0)
        values: dict[str, list[Value]] = {name: [value] for value, name in self.sources.items() if value.requires_grad}
        values |= self._parameter_gradients()

        claims = {}
        for name, parts in values.items():
            gradients = [part.gradient for part in parts if part.gradient is not None] or [
                torch.zeros_like(parts[0].tensor, device="cpu")
            ]
            total = (
                gradients[0] if len(gradients) == 1 else torch.stack(gradients).double().sum(0).to(gradients[0].dtype)
            )
            claims[f"grad/{name}"] = Claim(total, max(part.gradient_moment for part in parts) or due, is_gradient=True)
        return claims

    def _parameter_gradients(self) -> dict[str, list[Value]]:
        trusted_name = {own: trusted for trusted, own in self.correspondence.weights.items()}
        name_of_parameter: dict[int, str] = {}
        gradients = collections.defaultdict(list)

        for call in self.match.own_calls():
            for own_name, value in call.parameter_gradients.items():
                parameter = self.state.get(trusted_name.get(own_name, ""))
                short_name = own_name.removeprefix(self.match.own.path).removeprefix(".")
                if parameter is None:
                    self.unchecked.append(f"the gradient of {short_name}, which has no counterpart")
                    continue

                name = name_of_parameter.setdefault(id(parameter), short_name)
                self.parameters[f"grad/{name}"] = parameter.requires_grad_()
                gradients[name].append(value)
        return gradients

    def evaluate(self, inputs: dict[str, torch.Tensor], *, with_gradients: bool) -> dict[str, torch.Tensor]:
        """Returns what the claims should be, for inputs in float64."""
        with torch.set_grad_enabled(with_gradients), conditions.without_checkpointing():
            evaluation = _Evaluation(self, inputs, with_gradients=with_gradients)
            results = evaluation.forward()
            if with_gradients:
                results |= evaluation.backward(results)
        return {name: tensor.detach() for name, tensor in results.items()}


class _Evaluation:
    """One run of the own code."""

    def __init__(self, code: OwnCode, inputs: dict[str, torch.Tensor], *, with_gradients: bool) -> None:
        self.code = code
        self.inputs = inputs
        self.results: dict[str, torch.Tensor] = {}

        tracked = {value for value in code.sources if value.requires_grad and with_gradients}
        self.leaves = {
            value: inputs[name].detach().requires_grad_(value in tracked) for value, name in code.sources.items()
        }
        self.writable = {value: leaf.clone() for value, leaf in self.leaves.items()}

    def _source(self, own: dict[Place, Value], pairs: dict[Place, Place]) -> Any:
        """Returns what gives the candidate's tensor for a place, or else keeps the trusted model's own."""
        return lambda place, tensor: self.writable[own[pairs[place]]] if place in pairs else tensor

    def _sink(self, own: dict[Place, Value], pairs: dict[Place, Place]) -> Any:
        """Returns what keeps the tensor at a place as a result."""

        def keep(place: Place, tensor: torch.Tensor) -> torch.Tensor:
            if place in pairs:
                self.results.setdefault(self.code.sinks[own[pairs[place]]], tensor.clone())
            return tensor

        return keep

    def _stand_in(self, module: torch.nn.Module, waiting: list[Match], *args: Any, **kwargs: Any) -> Any:
        child = waiting.pop(0)
        keep = self._sink(child.own.inputs, child.inputs)

        def take(place: Place, tensor: torch.Tensor) -> torch.Tensor:
            keep(place, tensor)
            overwritten = child.own.inputs[child.inputs[place]].overwritten if place in child.inputs else None
            if overwritten is not None:
                tensor.detach().copy_(overwritten)
            return tensor

        replaced_arguments(module, Arguments(args, kwargs), take)
        source = self._source(child.own.outputs, child.outputs)
        return replaced_results(
            child.trusted.returned,
            lambda place, tensor: source(place, tensor) if place in child.outputs else widened(tensor),
        )

    def _prepare(self, changes: contextlib.ExitStack) -> None:
        code = self.code
        for name, tensor in code.state.items():
            path, _, own_name = name.rpartition(".")
            owner = code.model.get_submodule(path)
            registry = owner._parameters if own_name in owner._parameters else owner._buffers
            is_parameter = isinstance(tensor, torch.nn.Parameter)
            changes.enter_context(conditions.with_entry(registry, own_name, tensor if is_parameter else tensor.clone()))

        waiting = collections.defaultdict(list)
        for child in code.match.children:
            waiting[child.trusted.path].append(child)
        for path, calls in waiting.items():
            module = code.model.get_submodule(path)
            changes.enter_context(
                conditions.overriding(module, "_call_impl", functools.partial(self._stand_in, module, calls))
            )

    def _keep_written_state(self, arguments: Arguments) -> None:
        code = self.code
        held = held_in_objects(named_arguments(code.module, arguments))
        written = {f"{path} afterwards": tensor for path, tensor in held.items()}
        for name in code.state.keys() & code.correspondence.trusted.buffers.keys():
            written[code.name_of_buffer(name)] = code.model.get_buffer(name)

        self.results |= {name: tensor for name, tensor in written.items() if name in code.claims}

    def forward(self) -> dict[str, torch.Tensor]:
        code = self.code
        match = code.match
        assert match.trusted.arguments is not None

        # A cache has the tensors of all layers, and copying them is no arithmetic for the noise model to follow.
        with torch.utils._python_dispatch._disable_current_modes():
            arguments = Arguments(*copied(tuple(match.trusted.arguments), widened))
        arguments = replaced_arguments(code.module, arguments, self._source(match.own.inputs, match.inputs))

        with contextlib.ExitStack() as changes:
            self._prepare(changes)
            torch.default_generator.manual_seed(0)
            with in_float64(code.habits), conditions.without_nested_tensors(code.module):
                returned = code.module(*arguments.positional, **arguments.keywords)
            self._keep_written_state(arguments)

        replaced_results(returned, self._sink(match.own.outputs, match.outputs))
        for value, name in code.sources.items():
            if f"{name} afterwards" in code.claims:
                self.results[f"{name} afterwards"] = self.writable[value]
        return self.results

    def _upstream(self, value: Value, name: str) -> torch.Tensor | None:
        """Where the candidate has cut the graph, any upstream gradient shows that it should not have."""
        if value.requires_grad:
            return self.inputs.get(f"grad/{name}")
        return torch.ones(value.tensor.shape, dtype=torch.float64).cumsum(-1).cos()

    def backward(self, results: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        code = self.code
        sinks = {name: value for value, name in code.sinks.items() if name in results and results[name].requires_grad}
        upstream = {name: self._upstream(value, name) for name, value in sinks.items()}
        given = {name: gradient for name, gradient in upstream.items() if gradient is not None}

        wanted = {f"grad/{name}": self.leaves[value] for value, name in code.sources.items() if value.requires_grad}
        wanted |= code.parameters
        gradients: Any = [None] * len(wanted)
        if given and wanted:
            gradients = torch.autograd.grad(
                [results[name] for name in given], list(wanted.values()), list(given.values()), allow_unused=True
            )
        return {
            name: torch.zeros_like(leaf) if gradient is None else gradient.to_dense()
            for (name, leaf), gradient in zip(wanted.items(), gradients)
        }
