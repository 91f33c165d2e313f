/* libsecant's scan for values that are not finite. */
#include "core/status.h"
#include "verify/case/user_inputs.h"
#include "verify/compare/stats.h"

#include <math.h>
#include <secant/secant.h>

enum { BLOCK = 2048 };

int secant_scan_sized(const secant_tensor *given, uint32_t allowed, secant_scan_result *result, size_t result_size) {
    const bool is_allowed[] = {
        [SEC_POSINF] = allowed & SECANT_ALLOW_POSINF, [SEC_NEGINF] = allowed & SECANT_ALLOW_NEGINF};
    secant_tensor tensor;
    sec_stats stats = {0};
    int64_t count, culprit = INT64_MAX, first[SEC_NONFINITE_KINDS];
    double gathered[BLOCK];
    if (!given || allowed > (SECANT_ALLOW_NEGINF | SECANT_ALLOW_POSINF) || !sec_given_tensor(given, &tensor, &count) ||
        (count && !tensor.data))
        return SECANT_ERROR;
    const int64_t item = sec_dtype(tensor.dtype)->size;
    const bool is_packed = sec_tensor_is_packed(&tensor);
    for (int64_t start = 0; start < count; start += BLOCK) {
        const int64_t length = SEC_MIN(BLOCK, count - start);
        for (int64_t i = 0; !is_packed && i < length; i++)
            memcpy((char *)gathered + i * item, (char *)tensor.data + sec_tensor_offset(&tensor, start + i) * item,
                   (size_t)item);
        sec_stats_add(&stats, is_packed ? (char *)tensor.data + start * item : (char *)gathered, tensor.dtype, length,
                      first);
        for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++)
            if (first[kind] >= 0 && !is_allowed[kind]) culprit = SEC_MIN(culprit, start + first[kind]);
    }
    secant_scan_result own = {stats.nonfinite[SEC_NAN], stats.nonfinite[SEC_POSINF], stats.nonfinite[SEC_NEGINF],
                              .min = stats.finite ? (double)stats.min : NAN,
                              .max = stats.finite ? (double)stats.max : NAN};
    if (culprit < count) sec_unravel(culprit, tensor.shape, tensor.rank, own.index);
    if (result) memcpy(memset(result, 0, result_size), &own, SEC_MIN(result_size, sizeof own));
    return culprit < count ? SECANT_FAIL : SECANT_PASS;
}
