"""Recognises a weight's gradient that misses the bound because PyTorch's own kernel sums it over the batch in 16 bits.

Its LayerNorm and convolutions do that on the CPU. The bound expects sums in float32, but here the candidate is not at
fault: the trusted module gives the very same bits in that dtype.
"""

from __future__ import annotations

import torch

from . import conditions
from .own_code import OwnCode

# A sum that is further off than so many roundings has lost its terms, whoever wrote the kernel.
MOST_ROUNDINGS = 16


def _is_one_stock_kernel(code: OwnCode) -> bool:
    is_stock = type(code.module).__module__.startswith("torch.nn.") and "forward" not in vars(code.module)
    own = code.match.own
    return is_stock and not own.children and len(own.inputs) == 1 and len(own.outputs) == 1


def _stock_gradient(code: OwnCode, name: str) -> torch.Tensor:
    """Returns what the trusted module gives with the candidate's dtypes, input and upstream gradient."""
    own = code.match.own
    (given,) = own.inputs.values()
    (output,) = own.outputs.values()
    parameters = {
        path.rpartition(".")[2]: value.tensor.to("cpu", copy=True).requires_grad_()
        for path, value in own.parameter_gradients.items()
    }

    autocast = getattr(torch, own.autocast) if own.autocast else None
    with torch.enable_grad(), conditions.autocasting(torch.device("cpu"), autocast):
        returned = torch.func.functional_call(code.module, parameters, given.tensor.clone())
    return torch.autograd.grad(returned, parameters[name.removeprefix("grad/")], output.gradient)[0]


def is_from_stock_kernel(code: OwnCode, name: str) -> bool:
    """Returns whether a claim is a weight's gradient with the bits of the trusted module's in the same dtype."""
    if name not in code.parameters or not _is_one_stock_kernel(code):
        return False
    try:
        return _stock_gradient(code, name).equal(code.claims[name].tensor)
    except (RuntimeError, KeyError):
        return False  # the trusted module cannot make this call, so it is another kernel


def is_within_reach(error: float, precision: torch.dtype | None) -> bool:
    """Returns whether rounding each partial sum to 16 bits explains a relative error."""
    return precision is not None and error < MOST_ROUNDINGS * torch.finfo(precision).eps / 2
