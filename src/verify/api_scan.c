/* secant_scan, which <secant/secant.h> declares: the search for NaN and Inf in a caller's tensor. */
#include "core/status.h"
#include "verify/case/user_inputs.h"
#include "verify/compare/stats.h"

#include <math.h>
#include <secant/secant.h>

enum { BLOCK_ELEMENTS = 2048 };

typedef struct {
    sec_stats stats;
    bool has_forbidden;
    int64_t first_forbidden; /* a row-major position */
} scan_totals;

/* Returns the elements from a row-major position on, end to end: where they lie, or else copied into `room`. */
static const void *packed_block(const secant_tensor *tensor, int64_t start, int64_t length, void *room) {
    const int64_t element_size = sec_dtype(tensor->dtype)->size;
    const char *data = tensor->data;
    if (sec_tensor_is_contiguous(tensor)) return data + start * element_size;

    for (int64_t i = 0; i < length; i++) {
        const char *element = data + sec_tensor_offset(tensor, start + i) * element_size;
        memcpy((char *)room + i * element_size, element, (size_t)element_size);
    }
    return room;
}

static scan_totals scan_tensor(const secant_tensor *tensor, int64_t count, uint32_t allowed) {
    const bool is_allowed[SEC_NONFINITE_KINDS] = {
        [SEC_POSINF] = allowed & SECANT_ALLOW_POSINF,
        [SEC_NEGINF] = allowed & SECANT_ALLOW_NEGINF,
    };
    scan_totals totals = {.first_forbidden = count};

    for (int64_t start = 0; start < count; start += BLOCK_ELEMENTS) {
        const int64_t length = SEC_MIN(BLOCK_ELEMENTS, count - start);
        double room[BLOCK_ELEMENTS];
        int64_t first[SEC_NONFINITE_KINDS];
        sec_stats_add(&totals.stats, packed_block(tensor, start, length, room), tensor->dtype, length, first);

        for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) {
            if (first[kind] < 0 || is_allowed[kind]) continue;
            totals.has_forbidden = true;
            totals.first_forbidden = SEC_MIN(totals.first_forbidden, start + first[kind]);
        }
    }
    return totals;
}

int secant_scan_sized(const secant_tensor *tensor, uint32_t allowed, secant_scan_result *result, size_t result_size) {
    secant_tensor accepted;
    if (!tensor || !sec_accept_user_tensor(tensor, &accepted)) return SECANT_ERROR;
    const int64_t count = secant_count(&accepted);
    if (!accepted.data && count > 0) return SECANT_ERROR;
    if (allowed > (SECANT_ALLOW_NEGINF | SECANT_ALLOW_POSINF)) return SECANT_ERROR;

    const scan_totals totals = scan_tensor(&accepted, count, allowed);
    const sec_stats *stats = &totals.stats;
    secant_scan_result whole = {
        .nan = stats->nonfinite[SEC_NAN],
        .posinf = stats->nonfinite[SEC_POSINF],
        .neginf = stats->nonfinite[SEC_NEGINF],
        .min = stats->finite ? (double)stats->min : NAN,
        .max = stats->finite ? (double)stats->max : NAN,
    };
    if (totals.has_forbidden) sec_unravel(totals.first_forbidden, accepted.shape, accepted.rank, whole.index);

    if (result) {
        memset(result, 0, result_size);
        memcpy(result, &whole, SEC_MIN(result_size, sizeof whole));
    }
    return totals.has_forbidden ? SECANT_FAIL : SECANT_PASS;
}
