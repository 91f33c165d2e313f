"""Whether two models have the same weights, but for the rounding of their dtypes."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import torch

from .._assert_close import judge_computed
from .._result import with_lines
from .judge import Judgement
from .matching import Correspondence
from .trace import owner_of, shown


def _are_equal_when_rounded(own: torch.Tensor, trusted: torch.Tensor) -> bool:
    narrower = own.dtype if own.element_size() <= trusted.element_size() else trusted.dtype
    return own.to("cpu", narrower).equal(trusted.to("cpu", narrower))


def wrong_weights(correspondence: Correspondence, seed: int) -> Iterator[Judgement]:
    """Yields a failure for each parameter or buffer that differs."""
    own_weights = correspondence.own.parameters | correspondence.own.buffers
    trusted_weights = correspondence.trusted.parameters | correspondence.trusted.buffers
    kinds = {call.path: call.kind for call in correspondence.own.root.with_descendants()}
    own_to_trusted = {own: trusted for trusted, own in correspondence.weights.items()}

    for name, own in own_weights.items():
        trusted = trusted_weights.get(own_to_trusted.get(name, ""))
        if trusted is None or _are_equal_when_rounded(own, trusted):
            continue

        short_name = name.rpartition(".")[2]
        title = f"the weights of {shown(owner_of(name))}"
        result = judge_computed(
            {short_name: own.cpu()}, lambda given: given, {short_name: trusted.cpu()}, title, None, seed
        )
        if result.verdict == "fail":
            result = with_lines(result, ["the two models do not have the same weights"])
            yield Judgement(
                owner_of(name), kinds.get(owner_of(name), "module"), dataclasses.replace(result, diagnosis="weights")
            )
