"""A softmax in Triton, with faults that an everyday input does not show."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.libdevice import tanh


@triton.jit
def forward_kernel(x_rows, y_rows, row_stride, width, padding, SUBTRACTS_MAX: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    x = tl.load(x_rows + row * row_stride + columns, mask=columns < width, other=padding)
    if SUBTRACTS_MAX:
        x -= tl.max(x, axis=0)

    exponentials = tl.exp(x)
    tl.store(y_rows + row * width + columns, exponentials / tl.sum(exponentials, axis=0), mask=columns < width)


@triton.jit
def backward_kernel(y_rows, dy_rows, dx_rows, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * width + columns
    y = tl.load(y_rows + offsets, mask=columns < width, other=0)
    dy = tl.load(dy_rows + offsets, mask=columns < width, other=0)
    tl.store(dx_rows + offsets, y * (dy - tl.sum(y * dy, axis=0)), mask=columns < width)


def block_for(width, fault):
    return 128 if fault == "fixed block" else triton.next_power_of_2(width)


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, fault):
        if fault != "strides of x":
            x = x.contiguous()
        rows, width = x.shape
        padding = 0.0 if fault == "pads with 0" else -float("inf")

        y = x.new_zeros(x.shape)
        forward_kernel[(rows,)](x, y, x.stride(0), width, padding, fault != "no maximum", block_for(width, fault))
        ctx.save_for_backward(y)
        ctx.fault = fault
        return y

    @staticmethod
    def backward(ctx, dy):
        (y,) = ctx.saved_tensors
        if ctx.fault != "strides of dy":
            dy = dy.contiguous()
        rows, width = y.shape

        dx = dy if ctx.fault == "overwrites dy" else torch.zeros_like(y)
        backward_kernel[(rows,)](y, dy, dx, width, block_for(width, ctx.fault))
        return dx, None


@triton.jit
def logarithm_kernel(x, count, BLOCK: tl.constexpr):
    """With a small block, several warps load each element, and only one stores it."""
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets, tl.log(tl.load(x + offsets, mask=offsets < count, other=1)), mask=offsets < count)


def logarithm_in_place(x):
    y = x.detach().contiguous().clone()
    logarithm_kernel[(triton.cdiv(y.numel(), 32),)](y, y.numel(), 32)
    return y


@triton.jit
def libdevice_kernel(x, y, USES_BESSEL: tl.constexpr):
    columns = tl.arange(0, 8)
    values = tl.load(x + columns)
    tl.store(y + columns, libdevice.j0(values) if USES_BESSEL else tanh(libdevice.pow(values, 2)))


def through_libdevice(x, uses_bessel):
    y = torch.empty(8)
    libdevice_kernel[(1,)](x.contiguous(), y, uses_bessel)
    return y
