/* Turns a wrong result into a finding, with what the signature and a few more calls add to its pattern. */
#include "core/compare.h"
#include "core/text.h"
#include "verify/exec/case_run.h"

#include <inttypes.h>

static void relate_factor(const sec_case_run *trial, const sec_tally *tally, sec_finding *finding) {
    const sec_signature *signature = &trial->subject->signature;
    for (int d = 0; d < signature->dims; d++)
        for (int e = d; e < signature->dims; e++) {
            const char *name = signature->dim[d].name;
            char both[2 * SEC_NAME_SIZE + 4];
            SEC_PRINT(both, "(%s*%s)", name, signature->dim[e].name);
            const double n = (double)trial->at->dim[d] * (e == d ? 1 : (double)trial->at->dim[e]);
            const struct {
                double value;
                const char *before, *between, *after;
            } forms[] = {{n, "", NULL, ""},
                         {1 / n, "1/", NULL, ""},
                         {sqrt(n), "sqrt ", NULL, ""},
                         {1 / sqrt(n), "1/sqrt ", NULL, ""},
                         {(n - 1) / n, "(", "-1)/", ""},
                         {n / (n - 1), "", "/(", "-1)"}};
            for (int f = 0; n > 2 && f < SEC_COUNT(forms); f++) {
                if (!sec_agree(fabs(tally->factor), forms[f].value, fmin(tally->tolerance, 0.03 * forms[f].value)))
                    continue;
                const char *text = e == d ? name : both;
                if (finding->diagnosis == SEC_UNKNOWN)
                    sec_finding_why(finding, SEC_SCALE, SEC_HINTED, "it is %.6g times what it should be",
                                    tally->factor);
                SEC_APPEND(finding->why, ", which is %s%s%s%s%s%s", tally->factor < 0 ? "minus " : "", forms[f].before,
                           text, forms[f].between ? forms[f].between : "", forms[f].between ? text : "",
                           forms[f].after);
                return;
            }
        }
}

/* Backward is linear in the upstream gradient, so a part of that which leaves the answer alone is being ignored. */
typedef struct {
    sec_case_run *trial;
    int k;
    const double *got;
    double *const *upstream;
    sec_arrays argument, result;
} experiment;

/* Whether the gradient stays as it is when only places `first` up to `end` of dimension d, or all outputs but one, are
 * seeded. */
static bool is_unmoved(experiment *x, int d, int64_t first, int64_t end, int dropped) {
    sec_case_run *trial = x->trial;
    bool removed = false;
    for (int k = trial->inputs; k < trial->tensors; k++) {
        const int axis = d < 0 ? -1 : sec_spec_axis(&trial->spec[k], d);
        for (int64_t i = 0; x->upstream[k] && i < trial->count[k]; i++) {
            int64_t at = axis < 0 ? first : sec_trial_coordinate(trial, k, axis, i);
            x->argument[k][i] = k == dropped || at < first || at >= end ? 0 : x->upstream[k][i];
            removed |= x->argument[k][i] != x->upstream[k][i];
        }
    }
    if (!removed || sec_harness_run(&trial->rig, x->argument, x->result)) return false;
    for (int64_t i = 0; i < trial->count[x->k]; i++)
        if (!sec_agree(x->result[x->k][i], x->got[i], 4 * sec_trial_eps(trial, x->k) * fabs(x->got[i]))) return false;
    return true;
}

static void find_ignored(experiment *x, sec_finding *finding) {
    const sec_case_run *trial = x->trial;
    const sec_signature *signature = &trial->subject->signature;
    for (int d = 0; d < signature->dims; d++) {
        const int64_t size = trial->at->dim[d];
        const char *name = signature->dim[d].name;
        if (size < 2 || sec_spec_axis(&trial->spec[x->k], d) >= 0) continue;
        const bool last = is_unmoved(x, d, size - 1, size, -1);
        if (last || (size > 2 && is_unmoved(x, d, 0, 1, -1))) {
            sec_finding_why(finding, SEC_ACCUMULATION, size > 2 ? SEC_PLAIN : SEC_LIKELY,
                            "only the %s place along %s counts, so the sum over it is not accumulated",
                            last ? "last" : "first", name);
            return;
        }
        if (size > 2 && is_unmoved(x, d, 0, size - 1, -1)) {
            sec_finding_why(finding, sec_is_time(name) ? SEC_TIMESTEP : SEC_TAIL, SEC_PLAIN,
                            "the last place along %s is left out of the sum", name);
            return;
        }
    }
    for (int k = trial->inputs; signature->outputs > 1 && k < trial->tensors; k++) {
        if (!is_unmoved(x, -1, 0, 1, k)) continue;
        /* It may truly have no part in this gradient, unless no gradient at all depends on it. */
        bool matters = false;
        for (int other = trial->inputs; other < trial->tensors; other++)
            if (x->upstream[other])
                memcpy(x->argument[other], x->upstream[other], (size_t)trial->count[other] * sizeof(double));
        for (int other = trial->inputs; other < trial->tensors; other++)
            if (x->argument[other] && other != k)
                memset(x->argument[other], 0, (size_t)trial->count[other] * sizeof(double));
        if (sec_harness_run(&x->trial->rig, x->argument, x->result)) return;
        for (int input = 0; input < trial->inputs; input++)
            for (int64_t i = 0; x->result[input] && i < trial->count[input]; i++) matters |= x->result[input][i] != 0;
        if (!matters)
            sec_finding_why(finding, SEC_ZERO, SEC_PLAIN, "backward ignores the gradient of %s", trial->spec[k].name);
    }
}

static void try_experiments(sec_case_run *trial, int k, const double *got, double *const *upstream, sec_finding *finding) {
    sec_pool pool = {0};
    experiment x = {.trial = trial, .k = k, .got = got, .upstream = upstream};
    if (!sec_trial_copy(trial, &pool, upstream, x.argument) && !sec_trial_arrays(trial, &pool, trial->result, x.result))
        find_ignored(&x, finding);
    for (int input = 0; input < trial->inputs; input++) sec_harness_set(&trial->rig, input, trial->argument[input]);
    sec_pool_free(&pool);
}

/* Whether the wrong rows of a table's gradient are just those that some index names more than once. */
static void find_repeats(const sec_case_run *trial, int k, const sec_evidence *e, sec_finding *finding) {
    for (int by = 0; by < trial->inputs; by++) {
        int64_t blocks;
        const int dim = trial->spec[by].content == SEC_INDEX ? sec_extent_dim(&trial->spec[by].bound, &blocks) : -1;
        const int axis = dim < 0 ? -1 : sec_spec_axis(&trial->spec[k], dim);
        sec_pool pool = {0};
        int *uses =
            axis < 0 ? NULL : SEC_NEW(&pool, int, SEC_MAX(trial->shape[k].shape[axis], blocks * trial->at->dim[dim]));
        int64_t repeated = 0, others = 0, single = 0;
        for (int64_t i = 0; uses && i < trial->count[by]; i++) uses[(int64_t)trial->argument[by][i]]++;
        for (int64_t i = 0; uses && i < trial->count[k]; i++) {
            const int used = uses[sec_trial_coordinate(trial, k, axis, i)];
            const bool wrong = e->bound[i] < INFINITY && !sec_agree(e->got[i], e->expected[i], e->bound[i]);
            *(used > 1 ? &repeated : &others) += wrong;
            single += used == 1;
        }
        const bool is_table = sec_spec_axis(&trial->spec[k], sec_extent_dim(&trial->spec[by].extent[0], &blocks)) < 0;
        if (repeated && !others && is_table && (single || finding->weight < SEC_PLAIN))
            sec_finding_why(finding, SEC_ACCUMULATION, single ? SEC_PLAIN : SEC_HINTED,
                            "only rows that %s names more than once are wrong", trial->spec[by].name);
        sec_pool_free(&pool);
    }
}

static int keep_expected(sec_case_run *trial, int k, const double *got, const double *expected, double *const *upstream) {
    trial->expected[k] = SEC_NEW(&trial->pool, double, trial->count[k]);
    if (!trial->expected[k]) return SEC_FAILED;
    memcpy(trial->expected[k], expected, (size_t)trial->count[k] * sizeof(double));
    memmove(trial->result[k], got, (size_t)trial->count[k] * sizeof(double));
    for (int out = trial->inputs; out < trial->tensors; out++)
        for (int64_t i = 0; trial->argument[out] && i < trial->count[out]; i++)
            trial->argument[out][i] = upstream[out] ? upstream[out][i] : 0;
    return k < trial->inputs && trial->rig.subject ? sec_harness_run(&trial->rig, trial->argument, trial->result) : 0;
}

int sec_explain(sec_case_run *trial, int k, const double *got, const double *expected, const double *bound,
                double *const *upstream) {
    const sec_spec *spec = &trial->spec[k];
    const sec_finding before = *trial->finding;
    sec_evidence evidence = {&trial->shape[k], got, expected, bound, sec_trial_eps(trial, k), {0}, {0}};
    sec_finding finding;
    for (int axis = 0; axis < spec->rank; axis++) {
        int d = sec_extent_dim(&spec->extent[axis], &evidence.blocks[axis]);
        if (d < 0) evidence.blocks[axis] = 1;
        if (d >= 0 && evidence.blocks[axis] == 1) evidence.axis_name[axis] = trial->subject->signature.dim[d].name;
    }
    sec_found(&finding, SEC_UNKNOWN, k, k < trial->inputs, "%s is wrong", sec_trial_name(trial, k));
    const sec_tally tally = sec_find_pattern(&evidence, &finding);
    finding.by_value = finding.diagnosis != SEC_NONFINITE;
    if (!finding.by_value) SEC_PRINT(finding.why, "the reference is finite there");
    if (tally.wrong)
        SEC_APPEND(finding.what, " in %" PRId64 " of %s%" PRId64 " elements%s", tally.wrong,
                   tally.known < trial->count[k] ? "the " : "", tally.known,
                   tally.known < trial->count[k] ? " examined" : "");
    else
        SEC_APPEND(finding.what, " as a whole, by less than shows in any one element");
    if (tally.factor != 1 && (finding.diagnosis == SEC_SCALE || finding.diagnosis == SEC_UNKNOWN))
        relate_factor(trial, &tally, &finding);
    if (finding.by_value && k < trial->inputs && trial->at->explain) {
        if (finding.weight < SEC_PLAIN && tally.factor != 0 && trial->rig.subject)
            try_experiments(trial, k, got, upstream, &finding);
        if ((finding.weight < SEC_PLAIN || finding.diagnosis == SEC_TAIL) && tally.factor != 0)
            find_repeats(trial, k, &evidence, &finding);
    }
    const bool is_better = !before.by_value || !finding.by_value || sec_finding_outranks(&finding, &before);
    *trial->finding = is_better ? finding : before;
    if (trial->at->keep && is_better) SEC_TRY(keep_expected(trial, k, got, expected, upstream));
    return SEC_FOUND;
}
