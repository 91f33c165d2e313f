"""Second gradients, forward mode and batched gradients, each as the gradient check of a function made from the user's.

The backward pass of `f` is the function `v -> J^T v`. Its gradient with respect to the inputs is the second gradient of
`f`. Its gradient with respect to `v` is `t -> J t`, which is what forward mode must compute.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._arrays import can_have_gradient, converted, dtype_name, is_jax, is_torch, to_array, to_tensor
from ._autodiff import FlatFunction, Named, in_a_batch, jvp, vjp
from ._faults import CallError, described
from ._functions import Arguments, Function
from ._result import Result
from ._settings import Settings
from ._subject import Subject, float_outputs
from ._subjects import NEEDS_VARIABLE, check_at_inputs, subject_for
from ._torch_modules import module_of, named_tensors, paired_names

# Takes the inputs by name and the upstream gradients, and returns some of the inputs' gradients by name.
Backward = Callable[[Named, list[Any]], Named]


class _SuppliedSubject(Subject):
    """A function of keywords, of which some have a gradient, and a backward pass for those."""

    merges_repeated_tensors = False
    takes_strided_upstream = False

    def __init__(self, function: Function, arguments: Arguments, variables: Sequence[str], backward: Backward) -> None:
        self.variables = variables
        self.supplied_backward = backward
        super().__init__(function, arguments)

    def input_has_gradient(self, name: str, tensor: Any) -> bool:
        return name in self.variables

    def backward(self, upstream: Sequence[Any]) -> Sequence[Any]:
        inputs = {operand.name: tensor for operand, tensor in zip(self.inputs, self.latest_inputs)}
        douts = [0 * out if dout is None else dout for out, dout in zip(self.latest_outputs, upstream)]
        try:
            gradients = self.supplied_backward(inputs, douts)
        except Exception as error:
            raise CallError(f"raised {described(error)}") from error
        return [gradients.get(operand.name) for operand in self.inputs]


def _detached(tensor: Any) -> Any:
    return tensor.detach().clone() if is_torch(tensor) else tensor


def _normal_like(tensor: Any, generator: np.random.Generator) -> Any:
    values = generator.standard_normal(to_array(tensor).shape, np.float32)
    return converted(to_tensor(values, tensor), dtype_name(tensor))


class Derivation:
    """A function at the user's inputs, with all its tensors of floats as keywords."""

    def __init__(self, subject: Subject, name: str, reference: Function | None, settings: Settings) -> None:
        self.subject = subject
        self.name = name
        self.reference = reference
        self.settings = settings._replace(mutates=())

        # Each name is made unique, since a parameter may have that of an argument.
        self.inputs: Named = {}
        self.variables: list[str] = []
        for operand in subject.inputs:
            key = operand.name + "'" * sum(key.rstrip("'") == operand.name for key in self.inputs)
            self.inputs[key] = _detached(operand.tensor)
            self.variables += [key] * operand.has_gradient

        if not self.variables:
            raise ValueError(NEEDS_VARIABLE)
        if not all(is_torch(self.inputs[key]) or is_jax(self.inputs[key]) for key in self.variables):
            raise TypeError("only PyTorch and JAX have second gradients, forward mode and batched gradients")

    def _state(self, function: Function, inputs: list[Any]) -> Named:
        """Returns the tensors of a function's module, if it has one, in the dtype that its parameters are given in."""
        module = module_of(function)
        if module is None:
            return {}

        pairs = paired_names(self.subject.module, module)
        given = {pairs[name]: inputs[index] for name, index in self.subject.parameters.items() if name in pairs}
        is_widened = inputs[0].dtype != self.subject.inputs[0].tensor.dtype or function is self.reference

        state = {}
        for name, own in named_tensors(module).items():
            dtype = inputs[0].dtype if is_widened and own.is_floating_point() else own.dtype
            state[name] = given[name].view(own.shape) if name in given else own.detach().to(dtype, copy=True)
        return state

    def _flat(self, function: Function, named: Named) -> FlatFunction:
        """Returns a function of the variables alone, with the other inputs from `named`."""

        def of_variables(variables: Named) -> list[Any]:
            inputs = [(named | variables)[key] for key in self.inputs]
            inputs = [x.clone() if index in self.subject.mutated else x for index, x in enumerate(inputs)]
            returned = self.subject.call(function, inputs, self._state(function, inputs))
            return [output for _, output in float_outputs(returned) if can_have_gradient(output)]

        return of_variables

    def _primals(self, named: Named) -> Named:
        return {key: named[key] for key in self.variables}

    def _upstream(self, given: Sequence[Any] | None = None) -> Named:
        """Returns an upstream gradient for each output: the user's, or else one drawn at random."""
        outputs = self._flat(self.subject.function, self.inputs)(self._primals(self.inputs))
        if given is not None and len(given) != len(outputs):
            raise ValueError(f"there are {len(given)} grad_outputs for {len(outputs)} outputs of floats")

        generator = np.random.default_rng(self.settings.seed)
        douts = [_normal_like(output, generator) for output in outputs] if given is None else given
        stem = "grad_grad_input" if any(key.startswith("grad_output") for key in self.inputs) else "grad_output"
        keys = [stem] if len(douts) == 1 else [f"{stem}.{k}" for k in range(len(douts))]
        return {key: _detached(dout) for key, dout in zip(keys, douts)}

    def _backward_of(self, function: Function, upstream_keys: list[str]) -> Function:
        """Returns a function's backward pass, as a function of its inputs and upstream gradients."""

        def backward(**named: Any) -> Named:
            return vjp(self._flat(function, named), self._primals(named), [named[key] for key in upstream_keys])

        return backward

    def _check(
        self, make: Callable[[Arguments], Subject], named: Named, kind: str, reference: Function | None
    ) -> Result:
        return check_at_inputs(make, Arguments((), named), f"{self.name} ({kind})", reference, self.settings)

    def of_backward_pass(self, grad_outputs: Sequence[Any] | None) -> Derivation:
        """Returns the derivation of the function's backward pass."""
        upstream = self._upstream(grad_outputs)
        named = {key: _detached(tensor) for key, tensor in (self.inputs | upstream).items()}
        for key in [*self.variables, *upstream]:
            if is_torch(named[key]):
                named[key].requires_grad_()

        subject = subject_for(self._backward_of(self.subject.function, list(upstream)), Arguments((), named))
        reference = None if self.reference is None else self._backward_of(self.reference, list(upstream))
        return Derivation(subject, f"the backward pass of {self.name}", reference, self.settings)

    def check_reverse_mode(self) -> Result:
        def make(arguments: Arguments) -> Subject:
            return subject_for(self.subject.function, arguments)

        return check_at_inputs(make, self.subject.arguments, self.name, self.reference, self.settings)

    def check_modes(self, forward: bool, batched: bool, batched_forward: bool) -> list[Result]:
        """Returns a result for each mode that is asked for."""
        results = []
        if forward:
            results.append(self._check_forward_mode(is_batched=False))
        if batched:
            results.append(self._check_batched_gradient())
        if batched_forward:
            results.append(self._check_forward_mode(is_batched=True))
        return results

    def _check_forward_mode(self, *, is_batched: bool) -> Result:
        upstream = self._upstream()
        function = self.subject.function

        # The outputs of the backward pass are in the order of their keys.
        def forward_mode(named: Named, tangents: list[Any]) -> Named:
            def of_tangents(vectors: list[Any]) -> list[Any]:
                by_name = dict(zip(sorted(self.variables), vectors))
                return jvp(self._flat(function, named), self._primals(named), by_name)

            return dict(zip(upstream, in_a_batch(of_tangents, tangents) if is_batched else of_tangents(tangents)))

        def make(arguments: Arguments) -> Subject:
            backward = self._backward_of(function, list(upstream))
            return _SuppliedSubject(backward, arguments, list(upstream), forward_mode)

        kind = "batched forward mode" if is_batched else "forward mode"
        reference = None if self.reference is None else self._backward_of(self.reference, list(upstream))
        return self._check(make, self.inputs | upstream, f"{kind}, as the gradient of its backward pass", reference)

    def _check_batched_gradient(self) -> Result:
        def forward_of(function: Function) -> Function:
            return lambda **named: self._flat(function, named)(self._primals(named))

        def batched_backward(named: Named, douts: list[Any]) -> Named:
            def of_upstream(vectors: list[Any]) -> list[Any]:
                gradients = vjp(self._flat(self.subject.function, named), self._primals(named), vectors)
                return [gradients[key] for key in self.variables]

            return dict(zip(self.variables, in_a_batch(of_upstream, douts)))

        def make(arguments: Arguments) -> Subject:
            return _SuppliedSubject(forward_of(self.subject.function), arguments, self.variables, batched_backward)

        reference = None if self.reference is None else forward_of(self.reference)
        return self._check(make, self.inputs, "batched gradient", reference)
