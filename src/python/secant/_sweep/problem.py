"""What the sweep needs to know of a function, whether the user wrote its signature or gave examples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._functions import Arguments, Function


class Sizes(NamedTuple):
    """The dimensions and the attributes of one call, by name."""

    dims: dict[str, int]
    attributes: dict[str, float]


class Problem:
    """A signature, and the way from its tensors to a function's arguments and back from its results."""

    # Whether the signature was inferred, so that a shape which contradicts it is no fault of the function's.
    is_inferred = False

    # Whether the user has said which inputs have a gradient, and whether a function with none is then wrong.
    declares_gradients = True
    demands_gradient = False

    def __init__(self) -> None:
        # What reports call the function's own tensors. A module's parameters come between these in the signature.
        self.input_names: list[str] = []
        self.output_names: list[str] = []

        # For the library, beside the signature.
        self.op: str | None = None
        self.limits: list[str] = []
        self.example: dict[str, int] = {}
        self.mutates: list[str] = []

        # The inputs that are outputs too, and the names of a module's tensors that stand for the last inputs.
        self.updated_in_place: list[int] = []
        self.bound_parameters: list[str] = []

        # The inputs that the function may overwrite, and those of them whose new values are the last outputs.
        self.mutated_inputs: list[int] = []
        self.compared_inputs: list[int] = []

    def signature(self, parameters: Sequence[str], constants: set[int]) -> str | None:
        """Returns the signature with further inputs, and with no gradient for some. None stands for the op's own."""
        raise NotImplementedError

    def arguments(self, function: Function, tensors: Sequence[Any], sizes: Sizes) -> Arguments:
        """Returns the arguments of a function or of its reference, given a tensor for each input."""
        raise NotImplementedError

    def outputs(self, returned: Any, tensors: Sequence[Any]) -> Any:
        """Returns the outputs of a call, given what it returned and its inputs as it left them."""
        return returned

    def unchecked_writes(self) -> list[str]:
        """Returns the names of the inputs that may be overwritten with anything."""
        compared = self.compared_inputs + self.updated_in_place
        return [self.input_names[index] for index in self.mutated_inputs if index not in compared]
