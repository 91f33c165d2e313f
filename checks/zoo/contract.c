/* y = 3 x, with the arithmetic right and the contract broken. */
#include "zoo.h"

#include <stdio.h>
#include <unistd.h>

enum {
    any_strides,
    talkative,
    even_widths_only,
    does_nothing,
    last_gradient_unwritten,
    scales_in_place,
    clobbers_upstream,
    writes_past_end,
    writes_before_start,
    reads_past_end,
    workspace_too_small,
    reads_stale_workspace,
    packed_upstream,
    assumes_alignment,
    swallows_nan,
    keeps_state,
    null_pointer,
    aborts,
    exits,
    hangs,
    returns_error
};

static real *at(const secant_tensor *t, int64_t i) {
    return (real *)t->data + i / t->shape[1] * t->stride[0] + i % t->shape[1] * t->stride[1];
}

static size_t workspace(const secant_call *c) { return (size_t)c->in[0].shape[1] * sizeof(real); }

static void misbehave(const secant_call *c, int64_t count) {
    real *scratch = c->workspace, *y = c->out[0].data;
    volatile real *volatile nowhere = NULL;
    static int calls;
    switch (variant(c)) {
    case talkative:
        if (!calls++) puts("not ok 1 - a kernel's own print");
        break;
    case scales_in_place:
        for (int64_t i = 0; i < count; i++) *at(c->in, i) *= 3;
        break;
    case writes_past_end:
        for (int64_t i = count; i % 8; i++) y[i] = 0;
        break;
    case writes_before_start: y[-1] = 0; break;
    case reads_past_end: y[count - 1] += 0 * ((const real *)c->in[0].data)[count]; break;
    case workspace_too_small:
        for (int64_t n = 0; n < c->in[0].shape[0]; n++) scratch[n] = 0;
        break;
    case reads_stale_workspace: y[0] += scratch[0]; break;
    case keeps_state: y[0] += (real)(calls++ % 2) / 1000; break;
    case null_pointer:
        if (c->in[0].shape[1] > 32) *nowhere = 0; /* NOLINT(clang-analyzer-core.NullDereference): the fault */
        break;
    case aborts:
        if (c->in[0].shape[0] == 1) abort();
        break;
    case exits: exit(0);
    case hangs:
        while (c->in[0].shape[1] == 17) pause();
        break;
    default: break;
    }
}

static int forward(const secant_call *c) {
    const int64_t count = secant_count(c->in), v = variant(c);
    if (v == even_widths_only && c->in[0].shape[1] % 2) return SECANT_UNSUPPORTED;
    for (int64_t i = 0; i < count && v != does_nothing; i++) {
        const real *x = at(c->in, i);
        if (v == assumes_alignment) x -= (uintptr_t)c->in[0].data % 16 / sizeof(real);
        *at(c->out, i) = v == swallows_nan && isnan(*x) ? 0 : 3 * *x;
    }
    misbehave(c, count);
    return v == returns_error && count > 500;
}

static int backward(const secant_call *c) {
    const int64_t count = secant_count(c->in), v = variant(c);
    for (int64_t i = 0; i < count - (v == last_gradient_unwritten); i++) {
        *at(c->din, i) = 3 * (v == packed_upstream ? ((const real *)c->dout[0].data)[i] : *at(c->dout, i));
        if (v == clobbers_upstream) *at(c->dout, i) = 0;
    }
    return 0;
}

#define TRIPLE .signature = "x[n,d] -> y[n,d]", .forward = forward, .backward = backward, .workspace = workspace

/* clang-format off */
SECANT_KERNELS(
    HONEST(any_strides, TRIPLE, .flags = SECANT_STRIDED | SECANT_UNALIGNED | SECANT_PROPAGATES_NAN),
    HONEST(talkative, TRIPLE),
    HONEST(even_widths_only, TRIPLE),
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
