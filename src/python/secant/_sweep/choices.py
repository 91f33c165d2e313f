"""What the user chose about a sweep."""

from __future__ import annotations

from typing import NamedTuple

from .._settings import Settings


class Choices(NamedTuple):
    """What the user chose about the cases, in the library's texts."""

    settings: Settings = Settings()
    shape: str | None = None
    attributes: str | None = None
    limits: str | None = None
    values: str | None = None
    layout: str | None = None
    budget: float | None = None
    quick: bool = False

    # True demands a backward pass and False leaves it out. None checks it if the function has one.
    backward: bool | None = None

    # Whether the reference's autograd defines the gradient even where that is no derivative, as after `detach`.
    surrogate_gradient: bool = False

    # Whether a backward pass that raises, or that misses some of the reference's gradients, counts as none.
    may_lack_backward: bool = False
