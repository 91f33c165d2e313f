#include "verify/checks/aliasing.h"

#include "core/text.h"
#include "ops/syntax/sharing.h"
#include "verify/checks/mismatch.h"
#include "verify/checks/reference.h"

static bool is_same_buffer(sec_buffer_name a, sec_buffer_name b) {
    return a.tensor == b.tensor && a.is_gradient == b.is_gradient;
}

/* Two pairs of one pass cannot both be shared if they have a buffer in common. */
static bool conflicts(const sec_signature *signature, int alias, uint32_t others) {
    const sec_alias *pair = &signature->alias[alias];
    for (int a = 0; a < signature->aliases; a++) {
        const sec_alias *other = &signature->alias[a];
        if (!(others >> a & 1U) || other->result.is_gradient != pair->result.is_gradient) continue;
        if (is_same_buffer(other->result, pair->result) || is_same_buffer(other->argument, pair->argument)) return true;
    }
    return false;
}

static void blame_aliases(const sec_signature *signature, uint32_t shared, sec_finding *finding) {
    char pairs[SEC_FINDING_TEXT_SIZE] = "";
    for (int a = 0; a < signature->aliases; a++) {
        if (!(shared >> a & 1U)) continue;
        if (*pairs) SEC_APPEND(pairs, ", ");
        sec_append_alias(pairs, sizeof pairs, signature, &signature->alias[a]);
    }

    finding->is_wrong_value = false;
    sec_finding_why(finding, SEC_ALIASING, SEC_CERTAIN,
                    "fails only with %s in one buffer, which the kernel's aliases allow", pairs);
}

/* A kernel may take another path for buffers that are the same, and round otherwise there. */
static int judge_with_shared_buffers(sec_case_run *run, uint32_t shared, const sec_arrays *results) {
    run->harness.shared_aliases = shared;
    const int status = sec_harness_run(&run->harness, &run->values, results);
    run->harness.shared_aliases = 0;

    if (status == SEC_UNSUPPORTED)
        return sec_found(run->finding, SEC_ALIASING, SEC_NO_TENSOR, false, "the kernel declines the call");
    if (status) return status;
    return sec_have_same_results(run, results, &run->values) ? 0 : sec_check_other_results(run, results, run->finding);
}

static int check_sharing(sec_case_run *run, uint32_t shared, const sec_arrays *results) {
    const int status = judge_with_shared_buffers(run, shared, results);
    if (status == SEC_FOUND) blame_aliases(&run->subject->signature, shared, run->finding);
    return status;
}

/* Each pair gets a turn alone, and then as many as can be shared at once. */
static int check_each_alias(sec_case_run *run, sec_pool *pool) {
    const sec_signature *signature = &run->subject->signature;
    sec_arrays results = {0};
    SEC_TRY(sec_allocate_arrays(&results, run->results, pool));

    uint32_t together = 0;
    for (int a = 0; a < signature->aliases; a++) {
        SEC_TRY(check_sharing(run, 1U << a, &results));
        if (!conflicts(signature, a, together)) together |= 1U << a;
    }

    const bool has_several = together & (together - 1);
    return has_several ? check_sharing(run, together, &results) : 0;
}

int sec_check_aliasing(sec_case_run *run) {
    const sec_case *test_case = run->test_case;
    if (run->subject->signature.aliases == 0 || test_case->layout != SEC_PACKED || test_case->excused.aliasing)
        return 0;

    sec_pool pool = {0};
    const int status = check_each_alias(run, &pool);
    sec_pool_free(&pool);
    return status;
}
