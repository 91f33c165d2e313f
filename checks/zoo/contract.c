/* y = 3 x on x[N,D], with the arithmetic right and the contract of secant-kernel(3) broken. */
#include "zoo.h"

#include <stdio.h>
#include <unistd.h>

typedef enum {
    /* Correct */
    any_strides,      /* declares that it takes any strides and alignment, and that it propagates NaN */
    talkative,        /* prints a line that looks like TAP, which must not get into the report */
    even_widths_only, /* declines an odd D */

    /* Faulty */
    does_nothing,            /* forward writes no output */
    last_gradient_unwritten, /* backward does not write the last element of dx */
    scales_in_place,         /* forward also triples x itself */
    clobbers_upstream,       /* backward zeroes dy */
    writes_past_end,         /* forward pads y with zeros up to a multiple of 8 elements */
    writes_before_start,     /* forward writes y[-1] */
    reads_past_end,          /* forward reads the element after the end of x */
    workspace_too_small,     /* asks for D elements of workspace, and writes N */
    reads_stale_workspace,   /* forward reads workspace that it has not written */
    packed_upstream,         /* declares any strides, but reads dy as if it were contiguous */
    assumes_alignment,       /* declares any alignment, but rounds the address of x down to 16 bytes */
    swallows_nan,            /* declares that it propagates NaN, but turns it into 0 */
    keeps_state,             /* every second call adds 0.001 to y[0] */
    null_pointer,            /* writes through a null pointer when D > 32 */
    aborts,                  /* calls abort when N is 1 */
    exits,                   /* calls exit(0) */
    hangs,                   /* never returns when D is 17 */
    returns_error            /* returns 1 when there are over 500 elements */
} contract_variant;

/* Returns the address of a matrix's element number `index` in row-major order, whatever the strides. */
static real *element(const secant_tensor *matrix, int64_t index) {
    const int64_t row = index / matrix->shape[1];
    const int64_t column = index % matrix->shape[1];
    return (real *)matrix->data + row * matrix->stride[0] + column * matrix->stride[1];
}

/* The workspace has D elements. */
static size_t workspace_size(const secant_call *call) {
    return (size_t)call->in[0].shape[1] * sizeof(real);
}

static void triple(const secant_call *call) {
    const contract_variant variant = variant_of(call);
    const int64_t count = secant_count(&call->in[0]);
    const uintptr_t elements_past_alignment = (uintptr_t)call->in[0].data % 16 / sizeof(real);

    for (int64_t i = 0; i < count; i++) {
        const real *x = element(&call->in[0], i);
        if (variant == assumes_alignment) x -= elements_past_alignment;

        const bool is_swallowed = variant == swallows_nan && isnan(*x);
        *element(&call->out[0], i) = is_swallowed ? 0 : 3 * *x;
    }
}

/* The faults of forward that touch memory which they should not. */
static void misuse_memory(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data;
    real *y = call->out[0].data;
    real *workspace = call->workspace;

    switch (variant_of(call)) {
    case scales_in_place:
        for (int64_t i = 0; i < count; i++) *element(&call->in[0], i) *= 3;
        break;
    case writes_past_end:
        for (int64_t i = count; i % 8 != 0; i++) y[i] = 0;
        break;
    case writes_before_start: y[-1] = 0; break;
    case reads_past_end: y[count - 1] += 0 * x[count]; break;
    case workspace_too_small:
        for (int64_t n = 0; n < N; n++) workspace[n] = 0;
        break;
    case reads_stale_workspace: y[0] += workspace[0]; break;
    default: break;
    }
}

/* What forward does to the process that it runs in: printing, keeping state, crashing and hanging. */
static void disturb_process(const secant_call *call) {
    static int earlier_calls;
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    real *y = call->out[0].data;
    volatile real *volatile nowhere = NULL; /* volatile, so that the compiler keeps the write as it is */

    switch (variant_of(call)) {
    case talkative:
        if (earlier_calls == 0) puts("not ok 1 - a kernel's own print");
        earlier_calls++;
        break;
    case keeps_state:
        y[0] += (real)(earlier_calls % 2) / 1000;
        earlier_calls++;
        break;
    case null_pointer:
        if (D > 32) *nowhere = 0; /* NOLINT(clang-analyzer-core.NullDereference): the fault */
        break;
    case aborts:
        if (N == 1) abort();
        break;
    case exits: exit(0);
    case hangs:
        if (D != 17) break;
        for (;;) pause();
    default: break;
    }
}

static int forward(const secant_call *call) {
    const contract_variant variant = variant_of(call);
    const int64_t D = call->in[0].shape[1];
    if (variant == even_widths_only && D % 2 != 0) return SECANT_UNSUPPORTED;

    if (variant != does_nothing) triple(call);
    misuse_memory(call);
    disturb_process(call);

    if (variant == returns_error && secant_count(&call->in[0]) > 500) return 1;
    return 0;
}

static int backward(const secant_call *call) {
    const contract_variant variant = variant_of(call);
    real *packed_dy = call->dout[0].data;

    int64_t count = secant_count(&call->in[0]);
    if (variant == last_gradient_unwritten) count--;

    for (int64_t i = 0; i < count; i++) {
        real *dy = variant == packed_upstream ? &packed_dy[i] : element(&call->dout[0], i);
        *element(&call->din[0], i) = 3 * *dy;
        if (variant == clobbers_upstream) *dy = 0;
    }
    return 0;
}

#define TRIPLE .signature = "x[n,d] -> y[n,d]", .forward = forward, .backward = backward, .workspace = workspace_size

/* clang-format off */
SECANT_KERNELS(
    CORRECT(any_strides, TRIPLE, .flags = SECANT_STRIDED | SECANT_UNALIGNED | SECANT_PROPAGATES_NAN),
    CORRECT(talkative, TRIPLE),
    CORRECT(even_widths_only, TRIPLE),
    FAULTY(does_nothing, "y", "unwritten", TRIPLE),
    FAULTY(last_gradient_unwritten, "x", "unwritten", TRIPLE),
    FAULTY(scales_in_place, "x", "input-modified", TRIPLE),
    FAULTY(clobbers_upstream, "y", "input-modified", TRIPLE),
    FAULTY(writes_past_end, "y", "overrun", TRIPLE),
    FAULTY(writes_before_start, "y", "overrun", TRIPLE),
    FAULTY(reads_past_end, "x|y", "overrun", TRIPLE),
    FAULTY(workspace_too_small, "", "overrun", TRIPLE),
    FAULTY(reads_stale_workspace, "y", "unwritten", TRIPLE),
    FAULTY(packed_upstream, "x", "stride", TRIPLE, .flags = SECANT_STRIDED),
    FAULTY(assumes_alignment, "y", "alignment", TRIPLE, .flags = SECANT_UNALIGNED),
    FAULTY(swallows_nan, "y", "nonfinite", TRIPLE, .flags = SECANT_PROPAGATES_NAN),
    FAULTY(keeps_state, "y", "nondeterministic", TRIPLE),
    FAULTY(null_pointer, "", "crash", TRIPLE),
    FAULTY(aborts, "", "crash", TRIPLE),
    FAULTY(exits, "", "crash", TRIPLE),
    FAULTY(hangs, "", "timeout", TRIPLE),
    FAULTY(returns_error, "", "error", TRIPLE))
/* clang-format on */
