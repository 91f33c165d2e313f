/* Matrix products on the tensor cores. One warp computes each tile of 16 by 16. */
#include "zoo.h"

#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

using namespace nvcuda;

enum variant {
    wmma_in_f16,
    wmma_without_padding,
    wmma_in_tf32,
    wmma_in_undeclared_tf32,
    mma_with_async_copies,
    mma_without_waiting
};

enum { TILE = 16, TF32_DEPTH = 8 };

template <typename element> struct matrix {
    element *data;
    int rows;
    int columns;
};

template <typename element> using tile = element[TILE][TILE];

template <variant id, typename element>
static __device__ void load_tile(tile<element> &to, matrix<element> from, int top, int left) {
    for (int at = threadIdx.x; at < TILE * TILE; at += WARP) {
        const int row = top + at / TILE;
        const int column = left + at % TILE;
        const bool is_inside = row < from.rows && column < from.columns;
        const element value = is_inside ? from.data[row * from.columns + column] : element(0);
        if (is_inside || id != wmma_without_padding) to[at / TILE][at % TILE] = value;
    }
}

template <typename element> static __device__ void store_tile(matrix<element> to, const tile<float> &from) {
    for (int at = threadIdx.x; at < TILE * TILE; at += WARP) {
        const int row = blockIdx.y * TILE + at / TILE;
        const int column = blockIdx.x * TILE + at % TILE;
        if (row < to.rows && column < to.columns) to.data[row * to.columns + column] = from[at / TILE][at % TILE];
    }
}

template <variant id, typename element, typename factor, int depth>
__global__ void by_wmma(matrix<element> a, matrix<element> b, matrix<element> c) {
    __shared__ __align__(32) tile<element> tiles[2];
    __shared__ __align__(32) tile<float> result;
    wmma::fragment<wmma::matrix_a, TILE, TILE, depth, factor, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, TILE, TILE, depth, factor, wmma::row_major> right;
    wmma::fragment<wmma::accumulator, TILE, TILE, depth, float> sums;
    wmma::fill_fragment(sums, 0);

    for (int k = 0; k < a.columns; k += TILE) {
        load_tile<id>(tiles[0], a, blockIdx.y * TILE, k);
        load_tile<id>(tiles[1], b, k, blockIdx.x * TILE);
        __syncthreads();

        for (int part = 0; part < TILE; part += depth) {
            wmma::load_matrix_sync(left, &tiles[0][0][part], TILE);
            wmma::load_matrix_sync(right, &tiles[1][part][0], TILE);
            wmma::mma_sync(sums, left, right, sums);
        }
        __syncthreads();
    }

    wmma::store_matrix_sync(result[0], sums, TILE, wmma::mem_row_major);
    __syncthreads();
    store_tile(c, result);
}

/* Each lane copies half a row of the tile. The matrix must consist of whole tiles. */
static __device__ void start_copy(tile<half> &to, matrix<half> from, int top, int left) {
    const int row = threadIdx.x % TILE;
    const int column = threadIdx.x / TILE * 8;
    const half *source = &from.data[(top + row) * from.columns + left + column];
    __pipeline_memcpy_async(&to[row][column], source, 16); /* <- mma_without_waiting */
}

static __device__ unsigned row_address(const tile<half> &from) {
    return __cvta_generic_to_shared(&from[threadIdx.x % TILE][threadIdx.x / TILE * 8]);
}

#define FOUR_RESULTS(kind, r) kind(r[0]), kind(r[1]), kind(r[2]), kind(r[3])

static __device__ void multiply_tiles(float (&sums)[2][4], const tile<half> &left, const tile<half> &right) {
    unsigned a[4];
    unsigned b[4];
    const unsigned a_at = row_address(left);
    const unsigned b_at = row_address(right);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : FOUR_RESULTS("=r", a)
                 : "r"(a_at)); /* <- mma_without_waiting */
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : FOUR_RESULTS("=r", b)
                 : "r"(b_at));

    for (int side = 0; side < 2; side++)
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : FOUR_RESULTS("+f", sums[side])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * side]), "r"(b[2 * side + 1]));
}

template <variant id> __global__ void by_mma(matrix<half> a, matrix<half> b, matrix<half> c) {
    __shared__ __align__(16) tile<half> tiles[2];
    float sums[2][4] = {};

    for (int k = 0; k < a.columns; k += TILE) {
        start_copy(tiles[0], a, blockIdx.y * TILE, k);
        start_copy(tiles[1], b, k, blockIdx.x * TILE);
        __pipeline_commit();
        __pipeline_wait_prior(id == mma_without_waiting ? 1 : 0);
        __syncthreads();

        multiply_tiles(sums, tiles[0], tiles[1]);
        __syncthreads();
    }

    for (int pair = 0; pair < 4; pair++) {
        const int row = blockIdx.y * TILE + threadIdx.x / 4 + pair % 2 * 8;
        const int column = blockIdx.x * TILE + threadIdx.x % 4 * 2 + pair / 2 * 8;
        const float *two = &sums[pair / 2][pair % 2 * 2];
        *reinterpret_cast<half2 *>(&c.data[row * c.columns + column]) = __floats2half2_rn(two[0], two[1]);
    }
}

static constexpr bool is_in_f32(variant id) {
    return id == wmma_in_tf32 || id == wmma_in_undeclared_tf32;
}

template <typename element> static matrix<element> matrix_of(const secant_tensor &tensor) {
    return {data_of<element>(tensor), size_of(tensor, 0), size_of(tensor, 1)};
}

template <variant id> static int forward(const secant_call *call) {
    using element = std::conditional_t<is_in_f32(id), float, half>;
    const auto a = matrix_of<element>(call->in[0]);
    const auto b = matrix_of<element>(call->in[1]);
    const auto c = matrix_of<element>(call->out[0]);
    const dim3 grid(pieces(c.columns, TILE), pieces(c.rows, TILE));
    cudaStream_t stream = stream_of(call);

    if constexpr (id >= mma_with_async_copies)
        by_mma<id><<<grid, WARP, 0, stream>>>(a, b, c);
    else if constexpr (is_in_f32(id))
        by_wmma<id, float, wmma::precision::tf32, TF32_DEPTH><<<grid, WARP, 0, stream>>>(a, b, c);
    else
        by_wmma<id, half, half, TILE><<<grid, WARP, 0, stream>>>(a, b, c);
    return cudaGetLastError();
}

static constexpr secant_kernel describe(variant id, secant_kernel kernel) {
    kernel.op = "matmul";
    kernel.dtype = is_in_f32(id) ? SECANT_F32 : SECANT_F16;
    if (id == wmma_in_tf32) kernel.precision = "tf32";
    if (id >= mma_with_async_copies) kernel.limits = "m%16, n%16, k%16";
    return kernel;
}

/* clang-format off */
SECANT_KERNELS(
    CORRECT(wmma_in_f16),
    CORRECT(wmma_in_tf32),
    CORRECT(mma_with_async_copies),
    FAULTY(wmma_without_padding, "tail", "c is wrong"),
    FAULTY(wmma_in_undeclared_tf32, "precision", "c is wrong"),
    FAULTY(mma_without_waiting, "race", "tiles"))
