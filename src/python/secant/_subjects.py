"""Making the subject for a function at the user's own inputs, and checking it with or without a reference."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from ._arrays import SIXTEEN_BITS, converted, is_jax, is_torch, secant_dtype, to_array
from ._faults import CannotCheckError
from ._functions import Arguments, Function, released_names
from ._given_inputs import check_subject
from ._jax_subject import JaxSubject
from ._memory import Arena
from ._mutates import mutated_names
from ._references import ReferenceChoice, reference_for
from ._result import Result
from ._settings import Settings
from ._subject import Subject
from ._torch_modules import borrowed, module_of
from ._torch_subject import TorchSubject
from ._triton import watching_interpreter
from ._vjp_subject import NEEDS_VJP, VjpSubject
from ._widening import check_through_wider_dtype

NEEDS_VARIABLE = "gradcheck needs a tensor of floats among the inputs; in PyTorch, one with requires_grad=True"

# Makes the subject of one function for any arguments.
SubjectMaker = Callable[[Arguments], Subject]


def _returns_jax_arrays(function: Function, arguments: Arguments) -> bool:
    """Calls a function to find out whether it is written in JAX, which also accepts NumPy's arrays."""
    subject = Subject(function, arguments)
    outputs = subject.forward([to_array(operand.tensor) for operand in subject.inputs])
    return any(is_jax(output) for _, output in outputs)


def subject_for(function: Function, arguments: Arguments, vjp: Function | None = None) -> Subject:
    """Returns the subject of the function's framework."""
    if vjp is not None:
        return VjpSubject(function, arguments, vjp)

    if any(is_torch(leaf) for leaf in arguments.leaves()) or module_of(function) is not None:
        return TorchSubject(function, arguments)
    if any(is_jax(leaf) for leaf in arguments.leaves()) or _returns_jax_arrays(function, arguments):
        return JaxSubject(function, arguments)
    raise TypeError(NEEDS_VJP)


def _is_narrow(value: object) -> bool:
    return secant_dtype(value) in SIXTEEN_BITS


def _in_float32(arguments: Arguments) -> Arguments:
    """Returns the arguments with float32 in place of 16 bits. A tensor that is passed twice stays one."""
    widened: dict[int, Any] = {}

    def widen(leaf: Any) -> Any:
        if not _is_narrow(leaf):
            return leaf

        wide = converted(leaf, "float32")
        if is_torch(leaf):
            wide = wide.detach().requires_grad_(leaf.requires_grad)
        return widened.setdefault(id(leaf), wide)

    return arguments.mapped(widen)


def _watching_dtypes(subject: Subject, arena: Arena) -> contextlib.AbstractContextManager[Any]:
    if not any(is_torch(operand.tensor) for operand in subject.inputs):
        return contextlib.nullcontext()

    from ._torch_memory import allocating_in

    return allocating_in(arena)


class _GivenCheck:
    """One function at the user's inputs."""

    def __init__(self, make: SubjectMaker, arguments: Arguments, name: str, settings: Settings) -> None:
        self.make = make
        self.arguments = arguments
        self.name = name
        self.settings = settings
        self.subject = self._subject(arguments)

    def _subject(self, arguments: Arguments) -> Subject:
        subject = self.make(arguments)
        names = [operand.name for operand in subject.inputs]
        given_names = released_names(subject.function, len(arguments.positional))
        mutated = mutated_names(self.settings.mutates, subject.function, arguments, given_names, names)
        subject.mutated = {index for index, name in enumerate(names) if name in mutated}
        return subject

    def against(self, reference: ReferenceChoice | None) -> Result:
        return check_subject(self.subject, self.name, reference, self.settings)

    def in_float32(self) -> Result:
        def dtype_for(tensor: Any) -> Any:
            return sys.modules["torch"].float32 if _is_narrow(tensor) else tensor.dtype

        with borrowed(self.subject.module, dtype_for):
            return check_subject(self._subject(_in_float32(self.arguments)), self.name, None, self.settings)

    def runs_in(self, dtype: str) -> bool:
        """Returns whether the function takes wider inputs, and then has no 16-bit tensor inside or out."""
        subject = self.subject
        values = [to_array(operand.tensor).copy() for operand in subject.inputs]
        arena = Arena()
        try:
            with watching_interpreter():
                subject.forward(values)
                wide = reference_for(subject, ReferenceChoice(subject.function, dtype))
                with _watching_dtypes(subject, arena):
                    wide.forward(values)
        except (Exception, CannotCheckError):
            return False
        finally:
            subject.restore()
        return not arena.has_seen_16_bits and not any(map(_is_narrow, wide.latest_outputs))

    def reaches_inputs_otherwise(self) -> bool:
        """Returns whether a 16-bit argument is a parameter, which the function may take from its module instead."""
        parameter = sys.modules["torch"].nn.Parameter if "torch" in sys.modules else ()
        return any(isinstance(leaf, parameter) and _is_narrow(leaf) for leaf in self.arguments.leaves())


def check_at_inputs(
    make: SubjectMaker, arguments: Arguments, name: str, reference: Function | None, settings: Settings
) -> Result:
    """Checks the gradient of a function at the user's inputs."""
    check = _GivenCheck(make, arguments, name, settings)
    subject = check.subject
    if not any(operand.has_gradient for operand in subject.inputs):
        raise ValueError(NEEDS_VARIABLE)

    if reference is not None:
        return check.against(ReferenceChoice(reference))

    is_narrow = any(_is_narrow(operand.tensor) for operand in subject.inputs)
    if not is_narrow or check.reaches_inputs_otherwise():
        return check.against(None)
    return check_through_wider_dtype(subject.function, check.runs_in, check.in_float32, check.against)
