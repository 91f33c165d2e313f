"""Which tensors the words of `mutates=` stand for."""

from __future__ import annotations

from collections.abc import Sequence

from ._functions import Arguments, Function, positional_names
from ._settings import UPSTREAM_GRADIENTS


def mutated_names(
    mutates: Sequence[str], function: Function, arguments: Arguments, given_names: list[str], tensor_names: list[str]
) -> list[str]:
    """Returns the names of the tensors that are declared. An argument stands for all the tensors inside it.

    `given_names` is what reports call the positional arguments, and `tensor_names` has the inputs of the check.
    """
    written_names = positional_names(function, len(given_names))
    given_name_for = {str(k): name for k, name in enumerate(given_names)} | dict(zip(written_names, given_names))
    known = [*tensor_names, *(name for name, _ in arguments.named_leaves(given_names))]

    mutated = []
    for word in mutates:
        prefix = given_name_for.get(word, word)
        matches = [name for name in known if name == prefix or name.startswith(f"{prefix}.")]
        if not matches and word != UPSTREAM_GRADIENTS:
            choices = ", ".join([*tensor_names, UPSTREAM_GRADIENTS])
            raise ValueError(f"mutates names {word!r}, which is no argument's name or position; there are {choices}")
        mutated += matches
    return mutated
