#include "verify/exec/case_run.h"

#include "core/random.h"
#include "core/text.h"

#include <math.h>

/* Above this many elements a built-in reference sees all that differences would, at a tenth of the cost. */
enum { FEW_ELEMENTS = 6000, FEW_FUSED = 300, MANY_ELEMENTS = 1 << 17, BYTES_AN_ELEMENT = 128 };

int sec_trial_arrays(sec_case_run *trial, sec_pool *pool, double *const *like, double **arrays) {
    for (int k = 0; k < trial->tensors; k++) arrays[k] = like[k] ? SEC_NEW(pool, double, trial->count[k]) : NULL;
    return pool->failed ? SEC_FAILED : 0;
}

int sec_trial_copy(sec_case_run *trial, sec_pool *pool, double *const *from, double **arrays) {
    SEC_TRY(sec_trial_arrays(trial, pool, from, arrays));
    for (int k = 0; k < trial->tensors; k++)
        if (from[k]) memcpy(arrays[k], from[k], (size_t)trial->count[k] * sizeof(double));
    return 0;
}

double sec_trial_eps(const sec_case_run *trial, int k) {
    const secant_kernel *kernel = &trial->subject->kernel;
    double eps = fmax(sec_dtype(trial->shape[k].dtype)->eps, sec_dtype(sec_arithmetic(kernel->dtype))->eps);
    return kernel->flags & SECANT_TF32 ? fmax(eps, 0x1p-10) : eps;
}

/* Subnormals may be flushed, except in f16, where they are too large to give up. */
double sec_trial_underflow(const sec_case_run *trial, int k) {
    const sec_dtype_info *type = sec_dtype(trial->shape[k].dtype);
    double flushed = sec_dtype(sec_arithmetic(trial->subject->kernel.dtype))->tiny;
    return fmax(flushed, trial->shape[k].dtype == SECANT_F16 ? type->tiny * type->eps : type->tiny);
}

const char *sec_trial_name(sec_case_run *trial, int k) {
    const char *name =
        k < trial->inputs ? sec_pool_print(&trial->pool, "the gradient of %s", trial->spec[k].name) : NULL;
    return name ? name : trial->spec[k].name;
}

int64_t sec_trial_coordinate(const sec_case_run *trial, int k, int axis, int64_t position) {
    return position / trial->shape[k].stride[axis] % trial->shape[k].shape[axis];
}

/* A small output may be the difference of large terms, as in 1 + erf(x). Those show at -x or nearer to zero,
 * and for tiny inputs, as in log(1 - x), at ordinary ones. */
static int probe_levels(sec_case_run *trial, sec_harness *rig, sec_pool *pool, double *const *level, double *cap) {
    sec_arrays probe = {0}, output;
    SEC_TRY(sec_trial_copy(trial, pool, trial->argument, probe));
    SEC_TRY(sec_trial_arrays(trial, pool, level, output));
    *cap = 1;
    for (int round = 0; round < 3 + (trial->at->values == SEC_TINY); round++) {
        if (round == 3) sec_make_arguments(trial, SEC_ORDINARY, probe);
        for (int k = 0; round < 3 && k < trial->inputs; k++)
            for (int64_t i = 0; probe[k] && sec_spec_is_real(&trial->spec[k]) && i < trial->count[k]; i++) {
                double x = trial->argument[k][i];
                double moved = round == 0   ? -x
                               : round == 1 ? x / 8
                                            : x * (2 * fabs(sec_jitter((uint64_t)k, (uint64_t)i)) - 1);
                probe[k][i] = sec_spec_allows(&trial->spec[k], moved) ? moved : x;
                if (isfinite(x)) *cap = fmax(*cap, fabs(x));
            }
        int status = sec_harness_run(rig, probe, output);
        if (status == SEC_FAILED) return status;
        for (int k = trial->inputs; !status && k < trial->tensors; k++)
            for (int64_t i = 0; level[k] && i < trial->count[k]; i++)
                if (isfinite(output[k][i])) level[k][i] = fmax(level[k][i], fmin(fabs(output[k][i]), *cap));
    }
    return 0;
}

int sec_trial_levels(sec_case_run *trial, sec_harness *rig, double *const *level, double *cap) {
    sec_pool pool = {0};
    int status = probe_levels(trial, rig, &pool, level, cap);
    for (int k = 0; k < trial->inputs; k++) sec_harness_set(rig, k, trial->argument[k]);
    sec_pool_free(&pool);
    return status;
}

static int open_trial(sec_case_run *trial, const sec_subject *subject, const sec_case *at, sec_case_result *outcome) {
    const sec_signature *signature = &subject->signature;
    *trial = (sec_case_run){.subject = subject,
                         .at = at,
                         .spec = signature->tensor,
                         .outcome = outcome,
                         .finding = &outcome->finding,
                         .inputs = signature->inputs,
                         .tensors = signature->inputs + signature->outputs};
    *outcome = (sec_case_result){.finding = {.tensor = -1, .rank = -1}};
    for (int k = 0; k < trial->tensors; k++) outcome->resolution[k] = INFINITY;
    trial->elements = sec_case_elements(signature, at->dim);
    if (trial->elements < 0) return SEC_FAILED;
    double needed = (double)trial->elements * BYTES_AN_ELEMENT;
    if (needed > 1 << 26 && needed > sec_memory_limit())
        return SEC_FAIL("the shape is too large for memory: checking it takes about %.3g GiB, and %.3g GiB is there",
                        needed / (1 << 30), sec_memory_limit() / (1 << 30));
    trial->shape = SEC_NEW(&trial->pool, secant_tensor, trial->tensors);
    for (int k = 0; trial->shape && k < trial->tensors; k++) {
        const sec_spec *spec = &trial->spec[k];
        bool is_input = k < trial->inputs, has_gradient = subject->kernel.backward && sec_spec_has_gradient(spec);
        SEC_TRY(sec_spec_tensor(spec, at->dim, subject->kernel.dtype, &trial->shape[k]));
        trial->count[k] = secant_count(&trial->shape[k]);
        if (is_input || has_gradient) trial->argument[k] = SEC_NEW(&trial->pool, double, trial->count[k]);
        if (is_input ? has_gradient : !spec->saved) trial->result[k] = SEC_NEW(&trial->pool, double, trial->count[k]);
    }
    trial->random = sec_random_new(&trial->pool);
    if (trial->pool.failed) return SEC_FAILED;
    sec_make_arguments(trial, at->values, trial->argument);
    return 0;
}

static int keep(const sec_case_run *trial) {
    return trial->at->keep && trial->subject->keep ? trial->subject->keep(trial->subject->context, trial) : 0;
}

static void close_trial(sec_case_run *trial, int status) {
    trial->has_results = status == SEC_FOUND;
    if (status == SEC_FOUND && keep(trial)) status = SEC_FAILED;
    trial->outcome->verdict = !status                     ? SEC_PASS
                              : status == SEC_FOUND       ? SEC_FINDING
                              : status == SEC_UNSUPPORTED ? SEC_SKIP
                                                          : SEC_ERROR;
    if (status && status != SEC_FOUND) SEC_PRINT(trial->finding->what, "%s", sec_message());
    sec_harness_close(&trial->rig);
    sec_pool_free(&trial->pool);
}

static int run_checks(sec_case_run *trial) {
    const sec_subject *subject = trial->subject;
    const sec_case *at = trial->at;
    SEC_TRY(keep(trial)); /* a crash would leave no later chance */
    if (at->only_keep) return 0;
    SEC_TRY(sec_harness_open(&trial->rig, subject, &subject->kernel, at, trial->outcome));
    if (at->only_time) return sec_time_kernel(trial);
    SEC_TRY(sec_check_memory(trial));
    if (!subject->exact && at->layout != SEC_PACKED) return sec_check_layout(trial);
    SEC_TRY(sec_check_promises(trial));
    if (sec_subject_has_reference(subject)) SEC_TRY(sec_check_reference(trial));
    if (!subject->exact) SEC_TRY(sec_check_finite(trial));
    bool wanted = at->differences ||
                  (subject->exact
                       ? at->values == SEC_ORDINARY && trial->elements <= (subject->is_fused ? FEW_FUSED : FEW_ELEMENTS)
                       : at->values == SEC_ORDINARY || trial->elements <= MANY_ELEMENTS);
    return wanted && subject->kernel.backward && at->layout == SEC_PACKED ? sec_check_differences(trial) : 0;
}

void sec_run_case(const sec_subject *subject, const sec_case *at, sec_case_result *outcome) {
    sec_case_run trial;
    int status = open_trial(&trial, subject, at, outcome);
    close_trial(&trial, status ? status : run_checks(&trial));
}

void sec_judge_case(const sec_subject *subject, const sec_case *at, double *const *results, sec_case_result *outcome) {
    sec_case_run trial;
    int status = open_trial(&trial, subject, at, outcome);
    for (int k = 0; k < trial.tensors; k++) {
        if (trial.result[k] && !results[k]) outcome->resolution[k] = NAN;
        if (trial.result[k]) trial.result[k] = results[k];
        if (!subject->given[k]) trial.argument[k] = NULL;
    }
    if (!status) status = sec_check_reference(&trial);
    trial.has_results = true;
    close_trial(&trial, status ? status : keep(&trial));
}
