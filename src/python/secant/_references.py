"""Choosing the kind of reference that suits a subject."""

from __future__ import annotations

from typing import NamedTuple

from ._arrays import is_jax, is_torch
from ._functions import Function
from ._jax_reference import JaxReference
from ._reference import Reference
from ._subject import Subject
from ._torch_reference import TorchReference


class ReferenceChoice(NamedTuple):
    """A function that is to serve as the reference, and how it is to be run."""

    function: Function
    dtype: str = "float64"
    is_followed: bool = True  # its rounding is imitated operation by operation, and not measured from outside


def reference_for(subject: Subject, choice: ReferenceChoice) -> Reference:
    """Returns the reference in the framework of the subject's tensors."""
    tensors = subject.arguments.leaves() + [operand.tensor for operand in subject.inputs] + subject.latest_outputs
    kind = Reference
    if any(is_torch(tensor) for tensor in tensors):
        kind = TorchReference
    elif any(is_jax(tensor) for tensor in tensors):
        kind = JaxReference

    reference = kind(subject, choice.function)
    reference.dtype = choice.dtype
    reference.imitates_rounding = reference.imitates_rounding and choice.is_followed
    return reference
