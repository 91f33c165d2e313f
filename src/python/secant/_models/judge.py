"""Has libsecant judge what a module's own code computed."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from dataclasses import dataclass, field

import torch

from .. import _library as libsecant
from .._assert_close import judge_computed
from .._faults import described
from .._result import Result, inconclusive, with_lines
from .._settings import precision_text
from .float64 import LOWEST, widened
from .own_code import Claim, OwnCode
from .stock_sums import is_from_stock_kernel, is_within_reach
from .trace import shown

# Of a larger tensor, the library first gets about so many elements: the worst rows, and a spread of others.
MOST_SCREENED_ELEMENTS = 1 << 16

# The library takes so many tensors at a time. Further inputs are constants to it.
MOST_INPUTS = libsecant.MAX_TENSORS // 4
MOST_CLAIMS = libsecant.MAX_TENSORS - MOST_INPUTS - 1

# Each dtype has its own most negative number for masks. This stands for all of them.
MASKED = -64.0


@dataclass
class Judgement:
    """Of one call. `result` is None if it was not reached, since all that it got was spoilt already."""

    path: str
    kind: str
    result: Result | None = None
    moment: int = 0  # of the wrong tensor
    is_backward: bool = False
    forward_error: float = 0  # the largest relative distance of a result from the reference's
    backward_error: float | None = None
    notes: list[str] = field(default_factory=list)
    stock_sums: dict[str, float] = field(default_factory=dict)  # the errors of gradients that PyTorch sums in 16 bits


def is_spoilt(tensor: torch.Tensor) -> bool:
    """Returns whether a tensor has a NaN or +Inf. -Inf is what masks are made of."""
    return tensor.is_floating_point() and tensor.numel() > 0 and not float(tensor.max()) < math.inf


def _has_mask(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and float(tensor.min()) < torch.finfo(tensor.dtype).min / 2


def _with_plain_mask(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return tensor.masked_fill(tensor < max(torch.finfo(dtype).min, LOWEST) / 2, MASKED)


def _as_matrix(tensor: torch.Tensor) -> torch.Tensor:
    """The rows of a convolution's weight are its filters."""
    has_short_rows = tensor.ndim > 2 and tensor.shape[-1] < tensor.shape[0]
    return tensor.flatten(1) if has_short_rows else tensor.reshape(-1, tensor.shape[-1])


class _Subject:
    """One claim beside its expected values."""

    def __init__(self, claim: Claim, expected: torch.Tensor) -> None:
        self.claim = claim
        self.has_mask = (
            not claim.is_gradient
            and expected.numel() > 0
            and (_has_mask(claim.tensor) or (expected.is_floating_point() and float(expected.min()) <= LOWEST / 2))
        )
        self.rows: torch.Tensor | None = None

        got = self.view(claim.tensor)
        expected = self.view(expected)
        self.is_exact = got.equal(expected.to(got.dtype)) and not is_spoilt(got)
        self.error = self._measure(got, expected) if got.is_floating_point() and got.numel() > 0 else 0.0

    def _measure(self, got: torch.Tensor, expected: torch.Tensor) -> float:
        """Returns the relative distance, and chooses the rows of a large tensor."""
        if got.ndim < 2:
            got, expected = got.reshape(1, -1), expected.reshape(1, -1)
        pieces = zip(_as_matrix(got).split(1024), _as_matrix(expected).split(1024))  # type: ignore[no-untyped-call]
        errors = torch.cat([(own - true).norm(dim=1) for own, true in pieces]).nan_to_num(math.inf)
        sizes = _as_matrix(expected).norm(dim=1)

        wanted = max(MOST_SCREENED_ELEMENTS * len(sizes) // got.numel(), 8)
        if len(sizes) > 2 * wanted:
            in_use = (errors + sizes > 0).nonzero().flatten()
            spread = in_use[:: max(2 * len(in_use) // wanted, 1)]
            furthest = [scores.topk(wanted // 4).indices for scores in (errors, (errors / sizes).nan_to_num(0))]
            self.rows = torch.cat([spread, *furthest]).unique()  # type: ignore[no-untyped-call]
        return float(errors.norm() / sizes.norm()) if errors.any() else 0.0

    def view(self, tensor: torch.Tensor) -> torch.Tensor:
        """Returns the part of the claim, or of a reference's counterpart, that the library is to see."""
        if self.has_mask:
            tensor = _with_plain_mask(tensor, self.claim.tensor.dtype)
        return tensor if self.rows is None else _as_matrix(tensor)[self.rows]


def hidden_from_noise_model() -> contextlib.AbstractContextManager[object]:
    """That runs an operation on rounded copies, and so would lose what a batch norm writes to its buffers."""
    return torch.utils._python_dispatch._disable_current_modes()


def _total_error(subjects: dict[str, _Subject]) -> float:
    return sum(subject.error for subject in subjects.values() if not subject.claim.is_gradient)


class _Judge:
    def __init__(self, code: OwnCode, path: str, precision: object, seed: int) -> None:
        self.code = code
        self.seed = seed
        self.title = f"{shown(path)} ({code.match.own.kind})"

        # What came after a NaN or an Inf got in says nothing of this module.
        self.first_spoilt = min(
            (claim.moment for claim in code.inputs.values() if is_spoilt(claim.tensor)), default=math.inf
        )
        self.claims = {name: claim for name, claim in code.claims.items() if claim.moment < self.first_spoilt}
        self.inputs = {name: self._clean(claim.tensor) for name, claim in code.inputs.items()}
        self.declared = precision
        self.narrowest: torch.dtype | None = None
        self.stock_sums: list[str] = []
        self.subjects: dict[str, _Subject] = {}

    @staticmethod
    def _clean(tensor: torch.Tensor) -> torch.Tensor:
        if is_spoilt(tensor):
            return torch.zeros_like(tensor)
        is_masked = tensor.numel() > 0 and _has_mask(tensor)
        return tensor.clamp(min=max(LOWEST, torch.finfo(tensor.dtype).min)) if is_masked else tensor

    def _narrowest_dtype(self) -> torch.dtype | None:
        """A module that meets 16 bits anywhere may keep its values in them, even if it returns float32."""
        own = self.code.correspondence.own
        calls = list(self.code.match.own_calls())
        dtypes = {claim.tensor.dtype for claim in (*self.code.inputs.values(), *self.code.claims.values())}
        dtypes |= {getattr(torch, call.autocast) for call in calls if call.autocast}

        weights = own.parameters | own.buffers
        names = self.code.correspondence.weights
        dtypes |= {weights[names[name]].dtype for name in self.code.state if name in names}
        dtypes |= self.code.habits.casts - {torch.float64}

        narrow = (torch.bfloat16, torch.float16, *([torch.float32] if torch.float64 in dtypes else []))
        return next((dtype for dtype in narrow if dtype in dtypes), None)

    def _beside_reference(self) -> dict[str, _Subject]:
        wide = {name: widened(tensor) for name, tensor in self.inputs.items()}
        expected = self.code.evaluate(wide, with_gradients=any(claim.is_gradient for claim in self.claims.values()))
        return {
            name: _Subject(claim, expected.pop(name))
            for name, claim in self.claims.items()
            if name in expected and expected[name].shape == claim.tensor.shape
        }

    def _compare_exactly(self) -> None:
        """A row of attention that is all masked has no right value, so the reference follows the candidate's way."""
        habits = self.code.habits
        self.subjects = self._beside_reference()
        if habits.has_masked_rows:
            habits.is_to_clear_masked_rows = True
            cleared = self._beside_reference()
            habits.is_to_clear_masked_rows = _total_error(cleared) < _total_error(self.subjects)
            self.subjects = cleared if habits.is_to_clear_masked_rows else self.subjects

        missing = [name for name in self.claims if name not in self.subjects]
        self.code.unchecked += [f"{name}, which the trusted module does not give" for name in missing]

    def _ask_library(self, names: list[str]) -> Result:
        with_gradients = any(self.claims[name].is_gradient for name in names)
        are_buffers = self.claims[names[0]].is_buffer
        floats = [name for name, tensor in self.inputs.items() if tensor.is_floating_point()]
        moved = {name: self.inputs[name] for name in floats[:MOST_INPUTS]}

        def reference(wide: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
            others = {name: widened(tensor) for name, tensor in self.inputs.items() if name not in wide}
            with hidden_from_noise_model() if are_buffers else contextlib.nullcontext():
                results = self.code.evaluate(wide | others, with_gradients=with_gradients)
            return {name: self.subjects[name].view(results[name]) for name in names}

        got = {name: self.subjects[name].view(self.claims[name].tensor) for name in names}
        precision = precision_text(self.declared or self.narrowest)
        result = judge_computed(got, reference, moved, self.title, precision, self.seed)

        # The user has not declared what the dtypes show.
        undeclared = f" at the declared precision {precision_text(self.narrowest)}"
        return dataclasses.replace(result, message=result.message.replace(undeclared, "", 1))

    def _judge_group(self, names: list[str]) -> list[Result]:
        """A failure is looked at again alone and whole, for its true place and pattern."""
        result = self._ask_library(names)
        if result.verdict == "inconclusive" and len(names) > 1:
            half = len(names) // 2
            return self._judge_group(names[:half]) + self._judge_group(names[half:])
        if result.verdict == "inconclusive":
            return [dataclasses.replace(result, tensor=names[0])]
        if result or result.tensor not in names:
            return [result]

        suspect = result.tensor
        earlier = [name for name in names if self.claims[name].moment < self.claims[suspect].moment]
        results = self._judge_group(earlier) if earlier else []
        if any(result.verdict == "fail" for result in results):
            return results

        if self.subjects[suspect].rows is not None:
            self.subjects[suspect].rows = None
            result = self._ask_library([suspect])
        if result.verdict == "fail" and self._is_stock_sum(suspect):
            self.stock_sums.append(suspect)
        else:
            results.append(result)

        later = [name for name in names if name != suspect and name not in earlier]
        has_failed = any(result.verdict == "fail" for result in results)
        return results + (self._judge_group(later) if later and not has_failed else [])

    def _is_stock_sum(self, name: str) -> bool:
        return is_within_reach(self.subjects[name].error, self.narrowest) and is_from_stock_kernel(self.code, name)

    def _conclude(self, results: list[Result], judgement: Judgement) -> Result:
        failure = next((result for result in results if result.verdict == "fail"), None)
        if failure is not None:
            claim = self.claims.get(failure.tensor or "")
            judgement.moment = claim.moment if claim else 0
            judgement.is_backward = bool(claim and claim.is_gradient)

            is_random = any(call.draws_random_numbers for call in self.code.match.own_calls())
            if is_random:
                return inconclusive(self.title, "it draws random numbers")

            match = self.code.match
            lacking = [place.name for place in match.trusted.inputs if place not in match.inputs]
            hint = f"it got no {', '.join(lacking)} like the trusted module's, so look at its caller too"
            return with_lines(failure, [hint if lacking else None])

        # A gradient that is rightly zero, as that of a key's bias is, holds only rounding errors.
        doubtful = [result for result in results if not result]
        passes = [result for result in results if result]
        has_verified_some = bool(passes) or any(subject.is_exact for subject in self.subjects.values())
        if doubtful and not (
            has_verified_some and all(result.tensor.startswith("grad/") for result in doubtful if result.tensor)
        ):
            return doubtful[0]

        judgement.notes += [f"not resolved: {result.tensor}, which is mostly rounding" for result in doubtful]
        return Result(
            "pass",
            max((result.resolution for result in passes), default=0),
            f"PASS  {self.title}",
            bound_fraction=max((result.bound_fraction for result in passes), default=0),
        )

    def judge(self, judgement: Judgement) -> Result:
        try:
            self._compare_exactly()
        except Exception as error:
            return inconclusive(self.title, f"the trusted module raised {described(error)} in float64")
        if not self.subjects:
            return inconclusive(self.title, "none of its results has a counterpart in the trusted module")

        self.narrowest = self._narrowest_dtype()
        errors = {
            kind: [subject.error for subject in self.subjects.values() if subject.claim.is_gradient == kind]
            for kind in (False, True)
        }
        judgement.forward_error = max(errors[False], default=0)
        judgement.backward_error = max(errors[True], default=None)

        names = sorted(
            (name for name, subject in self.subjects.items() if not subject.is_exact),
            key=lambda name: self.claims[name].moment,
        )
        others = [name for name in names if not self.claims[name].is_buffer]
        groups = [others[first : first + MOST_CLAIMS] for first in range(0, len(others), MOST_CLAIMS)]
        groups += [[name] for name in names if self.claims[name].is_buffer]

        results: list[Result] = []
        for group in groups:
            results += self._judge_group(group)
            if any(result.verdict == "fail" for result in results):
                break

        judgement.stock_sums = {name: self.subjects[name].error for name in self.stock_sums}
        return self._conclude(results, judgement)


def judge_own_code(code: OwnCode, path: str, precision: object, seed: int) -> Judgement:
    """A result that is the reference's, rounded to its dtype, needs no bound."""
    judgement = Judgement(path, code.match.own.kind)
    judge = _Judge(code, path, precision, seed)
    if judge.claims:
        judgement.result = judge.judge(judgement)

    judgement.notes += [f"not checked: {what}" for what in code.unchecked]
    if judge.claims and len(judge.claims) < len(code.claims):
        judgement.notes.append("not checked: what it computed from a NaN or an Inf")
    return judgement
