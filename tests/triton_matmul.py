"""A matrix product in Triton."""

import triton
import triton.language as tl

TILE = 32


@triton.jit
def matmul_kernel(a, b, c, m, k, n, MASKS_ROWS: tl.constexpr, TILE: tl.constexpr):
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    columns = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    is_row_read = rows < (m if MASKS_ROWS else m + 1)

    sums = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, k, TILE):
        terms = first + tl.arange(0, TILE)
        left = tl.load(a + rows * k + terms[None, :], mask=is_row_read & (terms[None, :] < k), other=0.0)
        right = tl.load(b + terms[:, None] * n + columns, mask=(terms[:, None] < k) & (columns < n), other=0.0)
        sums += tl.dot(left, right)
    tl.store(c + rows * n + columns, sums, mask=(rows < m) & (columns < n))


def matmul(a, b, masks_rows=True):
    (m, k), (_, n) = a.shape, b.shape
    c = a.new_empty(m, n)
    grid = (triton.cdiv(m, TILE), triton.cdiv(n, TILE))
    matmul_kernel[grid](a.contiguous(), b.contiguous(), c, m, k, n, masks_rows, TILE)
    return c
