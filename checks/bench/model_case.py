"""A case of models.py: a sample in one dtype, with its true values or gradients, and its correct twins."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from model_sample import Function, Sample, Tensor, Tensors, converted, gradients_of
from model_twins import f32_inside, f32_inside_each_operator, with_sums

VALUES = "values"
GRADIENTS = "gradients"
EAGER = "eager"
TERM_BY_TERM = "term by term"
F32_INSIDE_EACH = "f32 inside each operator"

# An error counts as a fault if it is more than this many times the correct error.
FAULT_RATIO = 4

# A sample whose correct results have a greater relative error has no digit to check, as when the result is not unique.
MOST_CORRECT_ERROR = 0.1

# For the test of PyTorch's own derivative: a step that hardly ever crosses a kink, and an error far above its noise.
DIFFERENCE_STEP = 1e-10
MOST_DIFFERENCE_ERROR = 1e-2


class Implementation(NamedTuple):
    name: str
    function: Function
    results: Tensors  # its outputs, or its gradients
    errors: list[float]  # the L2 norm of each result's error


def norm(tensors: Iterable[Tensor]) -> float:
    return math.hypot(*(float(x.double().norm()) for x in tensors))


def storage_error(dtype: torch.dtype) -> float:
    """Returns about the relative L2 error of rounding many values to a dtype."""
    return torch.finfo(dtype).eps / 5


def are_equal(first: Sequence[Tensor], second: Sequence[Tensor]) -> bool:
    return all(torch.equal(a, b) for a, b in zip(first, second, strict=True))


def largest_errors(implementations: Sequence[Implementation]) -> list[float]:
    return [max(errors) for errors in zip(*(twin.errors for twin in implementations), strict=True)]


def only_outputs_with_gradients(function: Function, inputs: Tensors) -> Function:
    kept = [k for k, y in enumerate(function(*inputs)) if y.requires_grad]

    def narrowed(*inputs: Tensor) -> Tensors:
        outputs = function(*inputs)
        return tuple(outputs[k] for k in kept)

    return narrowed


def is_pure(function: Function, inputs: Tensors) -> bool:
    """Returns whether a function repeats its results, draws no random number, and leaves its inputs as they were."""
    copies = tuple(x.detach().clone() for x in inputs)
    random_state = torch.get_rng_state()
    repeats = are_equal(function(*copies), function(*copies))
    return repeats and are_equal(copies, inputs) and torch.equal(random_state, torch.get_rng_state())


def autograd_is_derivative(function: Function, inputs: Tensors) -> bool:
    """Tests autograd in float64 along one direction. It is no derivative where a scatter writes one place twice."""
    point = converted(inputs, torch.float64)
    variables = [x for x in point if x.requires_grad]
    for x in variables:
        x.data *= 1 + 1e-7 * torch.randn_like(x)  # breaks ties

    before = [y.detach().clone() for y in function(*point)]
    upstream = [torch.randn_like(y) for y in before]
    gradients = gradients_of(function, point, upstream)

    directions = [torch.randn_like(x) * x.detach() for x in variables]
    for x, direction in zip(variables, directions, strict=True):
        x.data += DIFFERENCE_STEP * direction
    after = [y.detach() for y in function(*point)]

    change = sum(float(((new - old) * dout).sum()) for new, old, dout in zip(after, before, upstream, strict=True))
    terms = [gradient * direction for gradient, direction in zip(gradients, directions, strict=True)]
    slope = sum(float(term.sum()) for term in terms)
    return abs(change / DIFFERENCE_STEP - slope) <= MOST_DIFFERENCE_ERROR * norm(terms)


class Case:
    """The constructor runs the function in float64 and eagerly, and raises whatever PyTorch raises."""

    def __init__(self, sample: Sample, dtype: torch.dtype, subject: str) -> None:
        self.sample = sample
        self.dtype = dtype
        self.subject = subject  # VALUES or GRADIENTS
        self.function = sample.function
        self.inputs = converted(sample.inputs, dtype)

        if subject == VALUES:
            self.inputs = tuple(x.detach() for x in self.inputs)
        else:
            self.function = only_outputs_with_gradients(sample.function, self.inputs)
        self.upstream = tuple(torch.randn(y.shape).to(dtype) for y in self.function(*self.inputs))

        self.truth = self.results_of(self.function, converted(self.inputs, torch.float64))
        self.eager = self.run(EAGER, self.function)

        # These are set by find_twins.
        self.twins: list[Implementation] = []
        self.has_long_sum = False

    def results_of(self, function: Function, inputs: Tensors) -> Tensors:
        if self.subject == GRADIENTS:
            return gradients_of(function, inputs, self.upstream)
        return tuple(y.detach().clone() for y in function(*inputs))

    def run(self, name: str, function: Function) -> Implementation:
        results = self.results_of(function, self.inputs)
        errors = [norm([result - true]) for result, true in zip(results, self.truth, strict=True)]
        return Implementation(name, function, results, [math.inf if math.isnan(error) else error for error in errors])

    def try_to_run(self, name: str, function: Function) -> Implementation | None:
        """Returns None for an implementation that does not support this function."""
        try:
            return self.run(name, function)
        except Exception:
            return None

    def relative(self, errors: Sequence[float]) -> list[float]:
        """Divides each result's error by the norm of its true values, unless they are all zero."""
        return [error / (norm([true]) or 1) for error, true in zip(errors, self.truth, strict=True)]

    def is_usable(self) -> bool:
        """Returns whether the function is one that a checker can be asked about, with finite results in this dtype."""
        if not self.truth or not is_pure(self.function, self.inputs):
            return False
        if any(y.dtype != self.dtype for y in self.function(*self.inputs)):
            return False

        wide_outputs = self.function(*converted(self.inputs, torch.float64))
        if any(y.dtype != torch.float64 for y in wide_outputs):
            return False
        if not all(y.to(self.dtype).isfinite().all() for y in (*wide_outputs, *self.truth)):
            return False

        errors = self.run("f32 inside", f32_inside(self.function)).errors
        if math.hypot(*errors) > MOST_CORRECT_ERROR * norm(self.truth):
            return False
        return self.subject == VALUES or autograd_is_derivative(self.function, self.sample.inputs)

    def term_by_term_twin(self) -> Implementation | None:
        """Returns None unless the function has a long sum, and is the same function when that is brought out."""
        function = with_sums(self.function, None)
        twin = self.try_to_run(TERM_BY_TERM, function)
        probe = self.try_to_run("no sums", with_sums(self.function, lambda terms, partial_sum: partial_sum(slice(0))))
        if twin is None or probe is None or are_equal(twin.results, probe.results):
            return None

        wide_results = self.results_of(function, converted(self.inputs, torch.float64))
        error = norm(result - true for result, true in zip(wide_results, self.truth, strict=True))
        return twin if error <= 1e-9 * norm(self.truth) else None

    def independent_twins(self, with_compiler: bool) -> list[Implementation]:
        twins = []
        if self.dtype != torch.float32:
            twins.append(self.try_to_run("f32 inside", f32_inside(self.function)))
            twins.append(self.try_to_run(F32_INSIDE_EACH, f32_inside_each_operator(self.function)))
        twins.append(self.term_by_term_twin())
        if self.sample.tiled:
            twins.append(self.run("tiled", self.sample.tiled))
        if with_compiler:
            torch.compiler.reset()
            compiled = torch.compile(self.function, dynamic=False, options={"compile_threads": 1})
            twins.append(self.try_to_run("torch.compile", compiled))

        most_error = MOST_CORRECT_ERROR * norm(self.truth)
        return [twin for twin in twins if twin and math.hypot(*twin.errors) <= most_error]

    def eager_is_as_accurate_as(self, twins: Sequence[Implementation]) -> bool:
        """A twin's error counts as at least that of storage, since a single number may be nearer by luck."""
        for error, twins_error, true in zip(self.eager.errors, largest_errors(twins), self.truth, strict=True):
            if error > FAULT_RATIO * max(twins_error, storage_error(self.dtype) * norm([true])):
                return False
        return True

    def eager_has_accurate_outputs(self) -> bool:
        """A check of gradients judges the outputs too, so a twin of gradients must also have those right."""
        true = self.function(*converted(self.inputs, torch.float64))
        errors = [
            norm((y - exact).detach() for y, exact in zip(candidate(*self.inputs), true, strict=True))
            for candidate in (self.function, f32_inside_each_operator(self.function))
        ]
        return errors[0] <= FAULT_RATIO * max(errors[1], storage_error(self.dtype) * norm(y.detach() for y in true))

    def find_twins(self, with_compiler: bool) -> bool:
        """Fills `twins` with the correct implementations whose results differ. Returns whether eager is correct."""
        candidates = self.independent_twins(with_compiler)
        self.has_long_sum = any(twin.name == TERM_BY_TERM for twin in candidates)

        is_accurate = not candidates or self.eager_is_as_accurate_as(candidates)
        has_wide_twin = any(twin.name == F32_INSIDE_EACH for twin in candidates)
        is_correct = is_accurate and (not has_wide_twin or self.eager_has_accurate_outputs())
        if is_correct:
            candidates.insert(0, self.eager)

        for candidate in candidates:
            if not any(are_equal(candidate.results, twin.results) for twin in self.twins):
                self.twins.append(candidate)
        return is_correct


def first_usable_case(samples: Iterable[Sample], dtype: torch.dtype, subject: str) -> Case | None:
    for sample in samples:
        try:
            case = Case(sample, dtype, subject)
            if case.is_usable():
                return case
        except NotImplementedError:
            break  # PyTorch does not have the operator in this dtype, or its gradient
        except Exception:
            continue  # it refuses these inputs
    return None
