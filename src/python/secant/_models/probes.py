"""What `watch` does now and then: measuring how close modules are to overflowing f16, and verifying their calls."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import fnmatch
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from .._functions import Arguments
from .._result import Result, with_lines
from .._settings import test_run
from . import conditions
from .comparison import compare_call, result_of, save_to
from .interface import SavedCall
from .nesting import copied
from .origin import extremes, floats_in
from .trace import is_within, shown

LARGEST_F16 = 65504

# All modules are measured now and then, and those that are worth following at each call.
CALLS_BETWEEN_MEASUREMENTS = 25
WORTH_FOLLOWING = LARGEST_F16 / 64
CLOSE_TO_OVERFLOW = LARGEST_F16 / 2


class OverflowWarning(RuntimeWarning):
    """A module's output is within a factor of two of the largest f16, or beyond it."""


class RangeProbe:
    def __init__(self, model: torch.nn.Module) -> None:
        self.modules = dict(model.named_modules())
        self.is_compiled = any(map(conditions.is_compiled, self.modules.values()))
        self.calls = 0
        self.followed: set[str] = set()
        self.warned: set[str] = set()

    def _measure(self, path: str, module: torch.nn.Module, args: Any, returned: Any) -> None:
        largest = 0.0
        for output in floats_in(returned):
            least, most = extremes(output)
            is_mask = least <= torch.finfo(output.dtype).min * 0.99
            largest = max(largest, most, 0 if is_mask else -least)

        if largest > WORTH_FOLLOWING:
            self.followed.add(path)

        # Its parents would only repeat it.
        is_known = any(is_within(warned, path) for warned in self.warned)
        if CLOSE_TO_OVERFLOW < largest < float("inf") and not is_known:
            self.warned.add(path)
            message = f"the output of {shown(path)} reaches {largest:.3g}, and f16 overflows at {LARGEST_F16}"
            warnings.warn(message, OverflowWarning, stacklevel=2)

    @contextlib.contextmanager
    def around_call(self) -> Iterator[None]:
        """Hooks would have a compiled model compiled again."""
        is_due = self.calls % CALLS_BETWEEN_MEASUREMENTS == 0 and not self.is_compiled
        self.calls += 1

        with contextlib.ExitStack() as hooks:
            for path in self.modules if is_due else list(self.followed):
                hooks.enter_context(self.modules[path].register_forward_hook(functools.partial(self._measure, path)))
            yield


def chosen_modules(model: torch.nn.Module, choices: Sequence[str | type]) -> dict[str, torch.nn.Module]:
    """Returns the modules that have one of the classes, or whose paths match one of the globs."""
    chosen: dict[str, torch.nn.Module] = {}
    for choice in choices:
        matching = {
            path: module
            for path, module in model.named_modules()
            if (isinstance(module, choice) if isinstance(choice, type) else fnmatch.fnmatchcase(path, choice))
        }
        if not matching:
            raise ValueError(f"verify= has {choice!r}, which matches no module of the model")
        chosen |= matching
    return chosen


@dataclasses.dataclass
class Verifier:
    """Compares every so-manyth call of a module with a reference, which is given the module's present weights."""

    reference: torch.nn.Module  # a whole model, with the same paths
    every: int
    fail: Callable[[Result], None]
    aside: Callable[[], contextlib.AbstractContextManager[Any]]
    verified: int = 0
    is_busy: bool = False
    calls: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)

    def around_call(self, path: str, module: torch.nn.Module, run: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._verify_if_due(path, module, args, kwargs)
        return run(*args, **kwargs)

    def _verify_if_due(self, path: str, module: torch.nn.Module, args: Any, kwargs: Any) -> None:
        is_recomputation = torch._C._current_autograd_node() is not None
        if self.is_busy or is_recomputation or torch.utils._python_dispatch._get_current_dispatch_mode() is not None:
            return

        self.calls[path] += 1
        if (self.calls[path] - 1) % self.every == 0:
            self.is_busy = True
            try:
                with self.aside():
                    self._verify(path, module, Arguments(args, kwargs))
            finally:
                self.is_busy = False

    def _verify(self, path: str, module: torch.nn.Module, arguments: Arguments) -> None:
        reference = self.reference.get_submodule(path)
        dtype = next((tensor.dtype for tensor in reference.parameters() if tensor.is_floating_point()), None)

        def copy(tensor: torch.Tensor, dtype: torch.dtype | None = None) -> torch.Tensor:
            own = tensor.detach().to(dtype if tensor.is_floating_point() else None, copy=True)
            return own.requires_grad_(tensor.requires_grad)

        autocast = conditions.autocast_dtype(conditions.device_of(module))
        call = SavedCall(
            arguments=Arguments(*copied(tuple(arguments), copy)),
            trusted_arguments=Arguments(*copied(tuple(arguments), functools.partial(copy, dtype=dtype))),
            upstream=None if torch.is_grad_enabled() else {},
            autocast=str(autocast).removeprefix("torch.") if autocast else None,
        )

        comparison = compare_call(module, reference, call, None, test_run.seed, prefix=path)._replace(weights=[])
        result = result_of(comparison, path)
        self.verified += bool(result)
        if result.verdict == "inconclusive":
            warnings.warn(result.message, RuntimeWarning, stacklevel=2)
        if result.verdict == "fail":
            saved = save_to(call._asdict(), None, "secant-call-")
            self.fail(
                with_lines(
                    dataclasses.replace(result, saved=saved),
                    [f"in call {self.calls[path]} of {path}", f"saved: {saved}"],
                )
            )
