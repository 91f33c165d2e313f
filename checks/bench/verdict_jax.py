"""The cases of verdicts.py in JAX."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from common import import_binding
from verdict_answer import Answer, Answers, fails, passes

secant = import_binding()


def zero_weight() -> Answers:
    """A weighted logsumexp that masks the terms of weight zero has the right value, and no slope for those weights."""
    x = jnp.array([0.5, -1.0, 1.5, 0.25])
    weights = jnp.array([1.0, 2.0, 0.0, 0.5])

    def logsumexp(weights: Any) -> Any:
        return jnp.log(jnp.sum(weights * jnp.exp(x)))

    def masked(weights: Any) -> Any:
        return jnp.log(jnp.sum(weights * jnp.exp(jnp.where(weights == 0, -jnp.inf, x))))

    yield passes("the plain formula", secant.gradcheck(logsumexp, weights, False))

    result = secant.gradcheck(masked, weights, False)
    yield fails("the masked one", result)
    yield Answer("its worst element must be [2]", result.index == (2,) and "[2]" in result.message, result.message)
