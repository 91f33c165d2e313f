"""The tensors of a module that the sweep draws afresh, as further inputs of the signature.

A norm's weights start at 1 and its biases at 0, and so do the running statistics of a batch norm. A function that
ignored them would pass on their own values.
"""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

from .. import _library as libsecant
from .._arrays import can_have_gradient, is_complex, secant_dtype
from .._torch_modules import named_tensors, paired_names, plain_name

# The least standard deviation of a vector, such as a bias, so that leaving it out shows.
LEAST_VECTOR_SCALE = 0.5

# Each is an input of every case, with a gradient, so the largest of a big model keep their own values.
MOST_ELEMENTS = 1 << 22

RUNNING_VARIANCE = "running_var"
RUNNING_STATISTICS = ("running_mean", RUNNING_VARIANCE)


class Parameter(NamedTuple):
    """A tensor of the function's module, or one that only its reference has."""

    name: str
    tensor: Any
    is_of_reference: bool = False

    def declaration(self, position: int) -> str:
        """Returns its part of the signature."""
        extents = ",".join(map(str, self.tensor.shape))
        domain = ">0.1" if self.name.endswith(RUNNING_VARIANCE) else ""
        constant = "" if self.tensor.requires_grad and not self.is_of_reference else ":const"
        return (
            f"parameter_{position}[{extents}]:{secant_dtype(self.tensor)}:scale({self._scale():.3g}){constant}{domain}"
        )

    def _scale(self) -> float:
        """Returns the size of its own values, or more for a matrix that would otherwise damp its inputs."""
        shape = self.tensor.shape
        fan_in = math.prod(shape[1:])
        least = LEAST_VECTOR_SCALE if fan_in == 1 else 1 / math.sqrt(fan_in)
        own_size = float(self.tensor.detach().double().square().mean().sqrt())
        return max(own_size, least) if math.isfinite(own_size) else least


def _learned_tensors(module: Any) -> dict[str, Any]:
    """Returns a module's parameters, and the running statistics that it reads."""
    learned = {}
    for name, tensor in named_tensors(module).items():
        owner, _, last_word = name.rpartition(".")
        is_statistic = last_word in RUNNING_STATISTICS and not module.get_submodule(owner).training
        is_parameter = isinstance(tensor, sys.modules["torch"].nn.Parameter)
        if (is_parameter or is_statistic) and can_have_gradient(tensor) and not is_complex(tensor):
            learned[name] = tensor
    return learned


def _named(names: list[str]) -> str:
    shown = ", ".join(map(plain_name, names[:4]))
    return shown if len(names) <= 4 else f"{shown} and {len(names) - 4} more"


def _candidates(module: Any, reference: Any) -> tuple[list[Parameter], list[str]]:
    own = _learned_tensors(module)
    if reference is None:
        return [Parameter(name, tensor) for name, tensor in own.items()], []

    pairs = paired_names(module, reference)
    paired = [Parameter(name, tensor) for name, tensor in own.items() if name in pairs]
    own_unpaired = [name for name in own if name not in pairs]

    # The module may have fused or rearranged what only the reference has.
    if own_unpaired:
        return paired, [f"not drawn afresh, as the reference has no tensor of that shape: {_named(own_unpaired)}"]

    missing = {name: tensor for name, tensor in _learned_tensors(reference).items() if name not in pairs.values()}
    notes = [f"only the reference has {_named(list(missing))}"] if missing else []
    return paired + [Parameter(name, tensor, is_of_reference=True) for name, tensor in missing.items()], notes


def parameters_to_draw(module: Any, reference: Any, room: int) -> tuple[list[Parameter], list[str]]:
    """Returns as many of the tensors as there is room for, and notes on the others. Either module may be None."""
    if module is None:
        return [], []
    candidates, notes = _candidates(module, reference)

    chosen = set()
    elements = 0
    for candidate in sorted(candidates, key=lambda candidate: candidate.tensor.numel())[:room]:
        elements += candidate.tensor.numel()
        if candidate.tensor.numel() > 0 and candidate.tensor.dim() <= libsecant.MAX_RANK and elements <= MOST_ELEMENTS:
            chosen.add(candidate.name)

    kept = [candidate.name for candidate in candidates if candidate.name not in chosen]
    if kept:
        notes.append(f"not drawn afresh, and with no check of their gradients, for want of room: {_named(kept)}")
    return [candidate for candidate in candidates if candidate.name in chosen], notes
