"""PyTorch's samples of its operators and modules, which are tiny, enlarged to the sizes of a model.

Each function yields candidates, of which many are of no use. model_case.py finds out which.
"""

from __future__ import annotations

import functools
import itertools
import math
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from model_sample import Sample, Tensor, is_float, sample_of, sample_of_module
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, ReductionOpInfo, UnaryUfuncInfo
from torch.utils._pytree import tree_leaves, tree_map

LEAST_ELEMENTS = 1 << 12
MODERATE_ELEMENTS = 1 << 16
FULL_ELEMENTS = 1 << 20
FULL_SIZE_SHARE = 0.04  # of the elementwise operators; the reductions, which are few, have five times as much
MOST_TERMS = 50_000

# The cost of some operators grows with the square or the cube of a length, so these end a sample's growth too.
MOST_LENGTH = 512  # of one dimension of an input that has several
MOST_SECONDS = 0.01  # of CPU time for a forward pass

SAMPLES_TRIED = 8
GROWTH_FACTORS = sorted({round(1.3**power) for power in range(2, 43)})
DOMAIN_MARGIN = 0.01  # keeps a value off the edge of its domain after it is rounded to bf16
DOMAIN_WIDTH = 9  # of a domain that is open on one side, as in PyTorch's own samples


def moderate_size(generator: random.Random) -> int:
    return round(2 ** generator.uniform(math.log2(LEAST_ELEMENTS), math.log2(MODERATE_ELEMENTS)))


def any_size(generator: random.Random, full_size_share: float) -> int:
    return FULL_ELEMENTS if generator.random() < full_size_share else moderate_size(generator)


def values_in(shape: tuple[int, ...], low: float | None, high: float | None) -> Tensor:
    """Returns normal values for an unbounded domain, and uniform ones for any other."""
    if low is None and high is None:
        return 2 * torch.randn(shape)

    start = -DOMAIN_WIDTH if low is None else low
    end = start + DOMAIN_WIDTH if high is None else high
    return torch.empty(shape).uniform_(start + DOMAIN_MARGIN, end - DOMAIN_MARGIN)


def sample_of_operator(op: Any, original: Any, arguments: Any) -> Sample:
    """Calls an operator as PyTorch's gradient test does, which removes what is arbitrary, as an eigenvector's sign."""

    def call(first: Any, others: Any, keywords: Any) -> Any:
        return original.output_process_fn_grad(op.gradcheck_wrapper(op.get_op(), first, *others, **keywords))

    return sample_of(call, *arguments)


def elementwise_sample(op: Any, original: Any, generator: random.Random, positive: bool) -> Sample:
    """Fills a matrix from the operator's domain. A second operand is a matrix too, or a row that is broadcast.

    With `positive`, a domain without a lower end starts at zero, which avoids poles such as those of lgamma.
    """
    size = any_size(generator, FULL_SIZE_SHARE)
    columns = generator.choice([96, 257, 768, 1000])
    shape = (size // columns, columns)

    def operand(shape: tuple[int, ...], limits: dict[str, Any]) -> Tensor:
        low = limits.get("low")
        if positive and low is None:
            low = 0
        return values_in(shape, low, limits.get("high")).requires_grad_(op.supports_autograd)

    if isinstance(op, UnaryUfuncInfo):
        first = operand(shape, {"low": op.domain[0], "high": op.domain[1]})
        return sample_of_operator(op, original, (first, original.args, original.kwargs))

    first = operand(shape, op.lhs_make_tensor_kwargs)
    second = operand(generator.choice([shape, (columns,)]), op.rhs_make_tensor_kwargs)
    return sample_of_operator(op, original, (first, (second,), original.kwargs))


def reduction_sample(op: Any, generator: random.Random) -> Sample:
    """Reduces the rows or the columns of a matrix, whose values are centred on zero, positive, or near one."""
    size = any_size(generator, 5 * FULL_SIZE_SHARE)
    terms = MOST_TERMS if size == FULL_ELEMENTS else min(size // generator.choice([1, 4, 16, 64]), MOST_TERMS)
    dim = generator.choice([0, 1])
    shape = (terms, size // terms) if dim == 0 else (size // terms, terms)

    x = generator.choice([torch.randn(shape), torch.rand(shape), (torch.randn(shape) / math.sqrt(terms)).exp()])
    return sample_of(functools.partial(op, dim=dim), x.requires_grad_(op.supports_autograd))


def enlarged_tensor(x: Tensor, shape: list[int], definite: bool) -> Tensor:
    """Returns new values within the range of the old ones. Indices, masks and labels are repeated instead.

    With `definite`, square matrices are symmetric, positive definite and well conditioned.
    """
    old = x.detach()
    is_continuous = is_float(old) and bool(old.isfinite().all()) and not torch.equal(old, old.round())
    if not is_continuous:
        new = old.repeat([length // old_length for length, old_length in zip(shape, x.shape, strict=True)])
    elif definite and len(shape) >= 2 and shape[-1] == shape[-2]:
        root = torch.randn(shape) / math.sqrt(shape[-1])
        new = (root @ root.mT + torch.eye(shape[-1])) / 2
    else:
        new = torch.empty(shape).uniform_(float(old.min()), float(old.max()))
    return new.requires_grad_(x.requires_grad)


def enlarged_arguments(arguments: Any, lengths: set[int], factor: int, definite: bool, with_sizes: bool) -> Any:
    """Multiplies each dimension that has one of these lengths, so that dimensions which were equal stay equal.

    With `with_sizes`, it multiplies the integer arguments of those values too, which may be a shape.
    """

    def enlarge(leaf: Any) -> Any:
        if isinstance(leaf, Tensor) and lengths & set(leaf.shape):
            shape = [length * factor if length in lengths else length for length in leaf.shape]
            return enlarged_tensor(leaf, shape, definite)
        if with_sizes and type(leaf) is int and leaf in lengths:
            return leaf * factor
        return leaf

    return tree_map(enlarge, arguments)


def seconds_of(sample: Sample) -> float:
    start = time.process_time()
    sample.function(*sample.inputs)
    return time.process_time() - start


def is_too_costly(sample: Sample) -> bool:
    if any(x.ndim > 1 and max(x.shape) > MOST_LENGTH for x in sample.inputs):
        return True
    return all(seconds_of(sample) > MOST_SECONDS for _ in range(3))


def accepted_size(sample: Sample) -> int:
    """Returns the number of elements of the largest input or output, or 0 if the function refuses the inputs."""
    try:
        with torch.no_grad():
            outputs = sample.function(*sample.inputs)
    except Exception:
        return 0
    return max(x.numel() for x in (*sample.inputs, *outputs)) if outputs else 0


def grown(sample_at: Callable[[int], Sample], size: int) -> Sample | None:
    """Enlarges a sample by ever greater factors, until it has `size` elements, is refused, or is too large."""
    large_enough = None
    for factor in GROWTH_FACTORS:
        sample = sample_at(factor)
        elements = accepted_size(sample)
        if not 0 < elements <= MODERATE_ELEMENTS or is_too_costly(sample):
            break
        if elements >= LEAST_ELEMENTS:
            large_enough = sample
        if elements >= size:
            break
    return large_enough


def can_be_enlarged(arguments: Any) -> bool:
    """Returns whether the tensors are dense, real and not empty, and no argument fixes the dtype of the result."""
    leaves = tree_leaves(arguments)
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    if any(isinstance(leaf, torch.dtype) for leaf in leaves):
        return False
    if any(x.layout != torch.strided or x.is_complex() or x.numel() == 0 for x in tensors):
        return False
    return any(is_float(x) and x.numel() > 1 for x in tensors)


def enlargements(make_sample: Callable[[Any], Sample], arguments: Any, generator: random.Random) -> Iterator[Sample]:
    """Yields a sample with all of its dimensions enlarged, and then with those of one length at a time."""
    size = moderate_size(generator)
    tensors = [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, Tensor)]
    lengths = sorted({length for x in tensors for length in x.shape if length > 1})
    generator.shuffle(lengths)
    choices = [set(lengths), *({length} for length in lengths if len(lengths) > 1)]

    def sample_at(chosen: set[int], definite: bool, with_sizes: bool, factor: int) -> Sample:
        return make_sample(enlarged_arguments(arguments, chosen, factor, definite, with_sizes))

    for chosen, with_sizes, definite in itertools.product(choices, (False, True), (False, True)):
        sample = grown(functools.partial(sample_at, chosen, definite, with_sizes), size)
        if sample:
            yield sample


def operator_samples(op: Any, generator: random.Random) -> Iterator[Sample]:
    """Yields candidates for an entry of op_db, in an order that the generator decides."""
    if torch.float32 not in op.supported_dtypes("cpu"):
        return

    originals = list(op.sample_inputs("cpu", torch.float32, requires_grad=op.supports_autograd))
    originals = [sample for sample in originals if can_be_enlarged((sample.input, sample.args, sample.kwargs))]
    generator.shuffle(originals)

    for original in originals[:SAMPLES_TRIED]:
        if isinstance(op, UnaryUfuncInfo | BinaryUfuncInfo):
            yield elementwise_sample(op, original, generator, positive=False)
            yield elementwise_sample(op, original, generator, positive=True)
        if isinstance(op, ReductionOpInfo):
            yield reduction_sample(op, generator)

        arguments = (original.input, original.args, original.kwargs)
        yield from enlargements(functools.partial(sample_of_operator, op, original), arguments, generator)


def module_samples(info: Any, generator: random.Random) -> Iterator[Sample]:
    """Yields candidates for an entry of module_db. The arguments grow, and the parameters stay as they are."""

    def make_sample(module: torch.nn.Module, arguments: Any) -> Sample:
        return sample_of_module(module, *arguments)

    # In training a module may be random, as with dropout. Its samples for evaluation are then the ones that are used.
    for training in (True, False):
        originals = list(info.module_inputs_func(info, "cpu", torch.float32, requires_grad=True, training=training))
        generator.shuffle(originals)

        for original in originals[:SAMPLES_TRIED]:
            arguments = (original.forward_input.args, original.forward_input.kwargs)
            if not can_be_enlarged(arguments):
                continue

            module = info.module_cls(*original.constructor_input.args, **original.constructor_input.kwargs)
            module.train(training)
            if info.is_lazy:
                module(*arguments[0], **arguments[1])
            yield from enlargements(functools.partial(make_sample, module), arguments, generator)
