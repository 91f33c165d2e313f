"""Makes a PyTorch function in float64 err as a correct kernel might, by a dispatch mode that sees each operation.

- The operands of each operation are rounded to the kernel's arithmetic, and to its narrow type if it has one.
- An operation that can round inside, such as an interpolation, also really runs in float32, and keeps that error.
- A sum gets the error that it has when it is taken term by term.

No operation runs in 16 bits, so a fault in PyTorch's own 16-bit code cannot pass for noise.

This module imports PyTorch, and is itself imported only once a user has passed a tensor of it.
"""

from __future__ import annotations

import enum
import functools
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

from ._rounding import EXACT_WITHIN, FLOAT32_EPS, Rounder
from ._torch_attention import AttentionErrors
from ._torch_chains import CHAINS
from ._torch_sums import FUSED, PRODUCTS, REDUCTIONS, SCATTERS, SumCall, add_errors_of_overlaps, float64_array, scatters

# Operations that pick elements from a table, whose results are data even if the table is a constant.
LOOKUPS = {"embedding", "index", "index_select", "gather"}

# Operations that only move or make values, or read their shape.
MOVES = LOOKUPS | {
    "_local_scalar_dense",
    "_to_copy",
    "_unsafe_view",
    "cat",
    "clone",
    "constant_pad_nd",
    "copy_",
    "fill_",
    "flip",
    "masked_fill",
    "masked_fill_",
    "repeat",
    "roll",
    "select_backward",
    "slice_backward",
    "stack",
    "zero_",
}

# Operations that round only once, so that running them in float32 would show nothing more.
SINGLE_ROUNDINGS = {"add", "sub", "rsub", "mul", "div", "neg", "abs", "sqrt", "reciprocal", "where", "relu", "amax"}

# The parts of fused operations whose results a kernel may keep in its narrow type, as PyTorch's own does a log-sum
# and the statistics of a batch.
STORED_INSIDE_FUSED = {
    ("_log_softmax", "sum"),
    ("_log_softmax", "log"),
    ("logsumexp", "log"),
    ("native_batch_norm", "var_mean"),
    ("native_batch_norm", "rsqrt"),
}

# Comparisons with a constant, by which a function reads labels that it was given as floats.
LABEL_TESTS = {torch.ops.aten.eq.Scalar, torch.ops.aten.ne.Scalar}

NARROWER = {torch.float64: torch.float32, torch.complex128: torch.complex64}

# Well inside the range of float32. A reference in float64 may leave that, where a kernel has a formula that does not.
SMALLEST_IN_RANGE = 1e-30
LARGEST_IN_RANGE = 1e30


def _floats_in(tree: Any) -> list[Any]:
    """Returns the dense tensors of floats in an operation's arguments or results."""
    if isinstance(tree, dict):
        return _floats_in(list(tree.values()))
    if isinstance(tree, (tuple, list)):
        return [tensor for child in tree for tensor in _floats_in(child)]
    return [tree] if _is_float(tree) else []


def _is_float(value: Any) -> bool:
    is_dense = isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_nested
    return bool(is_dense and (value.is_floating_point() or value.is_complex()))


def _map_floats(change: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _map_floats(change, child) for key, child in tree.items()}
    if isinstance(tree, list):
        return [_map_floats(change, child) for child in tree]
    if isinstance(tree, tuple):
        return tuple(_map_floats(change, child) for child in tree)
    return change(tree) if _is_float(tree) else tree


def _narrowed(tensor: Any) -> Any:
    return tensor.to(NARROWER.get(tensor.dtype, tensor.dtype))


def _is_in_range(tensor: Any) -> bool:
    """Returns whether products of a real tensor's largest elements stay in the range of float32."""
    if tensor.numel() == 0:
        return True
    least, most = tensor.aminmax()
    largest = max(-float(least), float(most))
    return bool(SMALLEST_IN_RANGE < largest * largest < LARGEST_IN_RANGE)


def _as_labels(tensor: Any) -> Any:
    """Gives back the whole numbers that the library has moved. A kernel sees them exactly, and so finds them equal."""
    if tensor.is_complex():
        return tensor
    whole = tensor.round()
    return torch.where((tensor - whole).abs() <= EXACT_WITHIN * whole.abs(), whole, tensor)


class _Kind(enum.Enum):
    COMPOSITE = enum.auto()  # autograd expands it before a mode sees it, unless autograd is off
    MOVES = enum.auto()
    COMPUTES = enum.auto()


@functools.cache
def _kind_of(operation: Any) -> _Kind:
    if torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), "CompositeImplicitAutograd"):
        return _Kind.COMPOSITE

    name = operation.overloadpacket.__name__
    makes_values = (
        name.endswith("_like") or name.startswith("new_") or torch.Tag.nondeterministic_seeded in operation.tags
    )
    is_view = operation.is_view or torch.Tag.inplace_view in operation.tags
    return _Kind.MOVES if name in MOVES or makes_values or is_view else _Kind.COMPUTES


def _in_schema_order(operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    return [*args, *(kwargs.get(argument.name) for argument in operation._schema.arguments[len(args) :])]


def _written(operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """Returns the tensors of floats that an operation writes to."""
    arguments = zip(operation._schema.arguments, _in_schema_order(operation, args, kwargs))
    return _floats_in([value for formal, value in arguments if formal.alias_info and formal.alias_info.is_write])


def _keep_inner_error(wide: Any, narrow: Any) -> None:
    """Gives a result the values from float32, where those are off by more than the rounding of the result itself."""
    if wide.shape != narrow.shape:
        return

    magnitude = wide.abs()
    error = (narrow - wide).abs()
    is_in_range = (magnitude > SMALLEST_IN_RANGE) & (magnitude < LARGEST_IN_RANGE) & error.isfinite()
    wide.copy_(torch.where(is_in_range & (error > FLOAT32_EPS * magnitude), narrow.to(wide.dtype), wide))


class RoundingMode(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Commits a rounder's errors in every operation. It can be entered again, for the backward pass.

    Only data is rounded to the narrow type: the tensors that are marked as such, parameters, and whatever is computed
    from those. A kernel computes its constants in its arithmetic, and rounds them only where they meet data.
    """

    def __init__(self, rounder: Rounder) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.rounder = rounder
        self.operations = 0  # on floats, so far
        self._data: weakref.WeakSet[Any] = weakref.WeakSet()  # the storages
        self._attention = AttentionErrors(rounder)
        self._fused = ""  # the name of the fused operation whose parts are running

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """PyTorch asks this once. Hiding a mode from its compiler would import that, which takes seconds."""
        return "torch._dynamo" in sys.modules

    def mark_as_data(self, tensors: Iterable[Any]) -> None:
        self._data.update(tensor.untyped_storage() for tensor in _floats_in(list(tensors)))

    def _is_data(self, tensor: Any) -> bool:
        return tensor.untyped_storage() in self._data

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = _floats_in((args, kwargs))
        if not operands:
            return operation(*args, **kwargs)

        kind = _kind_of(operation)
        if kind is _Kind.COMPOSITE:
            with self:
                return operation.decompose(*args, **kwargs)
        if operation in CHAINS and self.rounder.storage > 0:
            with self:
                return CHAINS[operation](*args, **kwargs)
        if operation in LABEL_TESTS:
            return operation(_as_labels(args[0]), *args[1:])

        self.mark_as_data(operand for operand in operands if isinstance(operand, torch.nn.Parameter))
        has_data = operation.overloadpacket.__name__ in LOOKUPS or any(map(self._is_data, operands))
        if kind is _Kind.MOVES:
            result = operation(*args, **kwargs)
        else:
            self.operations += 1
            result = self._compute(operation, args, kwargs, has_data)

        if (self._fused, operation.overloadpacket.__name__) in STORED_INSIDE_FUSED:
            is_stored = self.rounder.storage > 0
            result = _map_floats(lambda part: self._rounded(part, is_stored=is_stored, is_computed=False), result)

        if not self._fused:
            self._attention.add_errors(operation, args, result)

        if has_data:
            self.mark_as_data([result])
        return result

    def _rounded(self, tensor: Any, *, is_stored: bool, is_computed: bool) -> Any:
        """Returns an operand as the kernel might have it. That is the tensor itself if nothing changes."""
        if tensor.is_complex():
            parts = torch.view_as_real(tensor.resolve_conj())
            return torch.view_as_complex(self._rounded(parts, is_stored=is_stored, is_computed=is_computed))
        if tensor.dtype not in (torch.float64, torch.float32) or not (is_stored or is_computed):
            return tensor

        original = float64_array(tensor)
        values = self.rounder.stored(original) if is_stored else original
        if is_computed:
            values = self.rounder.computed(values)
        if values is original:
            return tensor

        return torch.empty_like(tensor).copy_(torch.from_numpy(values).reshape(tensor.shape))

    def _compute(self, operation: Any, args: Any, kwargs: Any, has_data: bool) -> Any:
        """Runs an operation on rounded copies of its operands, and writes to those that it is meant to change."""
        is_stored = has_data and self.rounder.storage > 0 and not self._fused
        is_computed = operation.overloadpacket.__name__ not in PRODUCTS
        rounded_args, rounded_kwargs = _map_floats(
            lambda tensor: self._rounded(tensor, is_stored=is_stored, is_computed=is_computed), (args, kwargs)
        )

        if not operation._schema.is_mutable:
            return self._compute_with_errors(operation, rounded_args, rounded_kwargs)

        result = operation(*rounded_args, **rounded_kwargs)
        destinations = _written(operation, args, kwargs)
        copies = _written(operation, rounded_args, rounded_kwargs)
        for destination, copy in zip(destinations, copies):
            if destination.shape != copy.shape:
                destination.resize_(copy.shape)
            destination.copy_(copy)

        destination_of = {id(copy): destination for destination, copy in zip(destinations, copies)}
        return _map_floats(lambda tensor: destination_of.get(id(tensor), tensor), result)

    def _compute_with_errors(self, operation: Any, args: Any, kwargs: Any) -> Any:
        name = operation.overloadpacket.__name__
        operands = _floats_in((args, kwargs))
        is_plain = all(operand.is_floating_point() and operand.numel() for operand in operands)

        if is_plain and name in FUSED and operation in decomposition_table:
            return self._compute_in_parts(operation, args, kwargs)

        result = self._compute_whole(operation, args, kwargs, is_plain)
        if is_plain and self.rounder.storage > 0 and scatters(name, args):
            add_errors_of_overlaps(self.rounder, functools.partial(operation, **kwargs), args, SCATTERS[name], result)
        return result

    def _compute_whole(self, operation: Any, args: Any, kwargs: Any, is_plain: bool) -> Any:
        name = operation.overloadpacket.__name__
        operands = _floats_in((args, kwargs))

        rule = (PRODUCTS.get(name) or REDUCTIONS.get(name)) if is_plain else None
        if rule is None:
            return self._compute_with_inner_errors(operation, args, kwargs)

        is_narrow = name in PRODUCTS and self.rounder.computes_in_float32 and all(map(_is_in_range, operands))
        if is_narrow:
            result = operation(*_map_floats(_narrowed, args), **kwargs)
            result = _map_floats(lambda tensor: tensor.to(operands[0].dtype), result)
        else:
            result = operation(*args, **kwargs)

        rule(SumCall(self.rounder, [*_in_schema_order(operation, args, kwargs), None], result))
        return result

    def _compute_in_parts(self, operation: Any, args: Any, kwargs: Any) -> Any:
        """Runs a fused operation as simpler ones, so that its sums show. It keeps few narrow values between them."""
        outer = self._fused
        self._fused = operation.overloadpacket.__name__
        try:
            with self:
                result = decomposition_table[operation](*args, **kwargs)
        finally:
            self._fused = outer
        return _map_floats(lambda tensor: tensor.contiguous(), result)

    def _compute_with_inner_errors(self, operation: Any, args: Any, kwargs: Any) -> Any:
        result = operation(*args, **kwargs)
        is_simple = operation.overloadpacket.__name__ in SINGLE_ROUNDINGS or operation.namespace != "aten"
        if is_simple or not self.rounder.computes_in_float32 or not _floats_in(result):
            return result

        # An operation may refuse in float32 what it takes in float64, as a nearly singular matrix.
        try:
            narrow_result = operation(*_map_floats(_narrowed, args), **_map_floats(_narrowed, kwargs))
        except RuntimeError:
            return result

        for wide, narrow in zip(_floats_in(result), _floats_in(narrow_result)):
            _keep_inner_error(wide, narrow)
        return result
