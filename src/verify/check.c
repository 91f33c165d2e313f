#include "verify/check.h"

#include "core/text.h"

#include <gsl/gsl_statistics_double.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* With no reference to back them, finite differences must do better than SEC_LOW_RESOLUTION in their median case. */
static const double BLUNT_ALONE = 0.1;

typedef struct {
    const sec_subject *subject;
    const sec_case *cases;
    const sec_case_result *outcomes;
    int64_t count;
    double *scratch;
} record;

static bool is_asked(const sec_subject *subject, int k) {
    const sec_spec *spec = &subject->signature.tensor[k];
    if (k < subject->signature.inputs) return subject->kernel.backward && sec_spec_has_gradient(spec);
    return sec_subject_has_reference(subject) && !spec->saved;
}

/* A result that was not there to judge has a resolution of NaN. */
static bool is_judged(const sec_case_result *outcome, int k) {
    return !(outcome->resolution[k] >= SEC_LOW_RESOLUTION) || outcome->flat[k];
}

static bool counts(const record *r, int64_t c) {
    const sec_case *at = &r->cases[c];
    return r->outcomes[c].verdict == SEC_PASS && at->values == r->cases[0].values &&
           (at->layout == SEC_PACKED || r->subject->exact);
}

/* The median resolution of result k: 0 if it is rightly zero throughout, and infinite if too many cases left it open.
 */
static double resolution_of(const record *r, int k, int64_t *open, int64_t *cases) {
    int64_t resolved = 0;
    *open = *cases = 0;
    for (int64_t c = 0; c < r->count; c++) {
        if (!counts(r, c)) continue;
        ++*cases;
        *open += !is_judged(&r->outcomes[c], k);
        if (r->outcomes[c].resolution[k] < SEC_LOW_RESOLUTION) r->scratch[resolved++] = r->outcomes[c].resolution[k];
    }
    if (!*cases || 4 * *open > *cases || (*open && !resolved)) return INFINITY;
    return resolved ? gsl_stats_median(r->scratch, 1, (size_t)resolved) : 0;
}

static void inconclusive(const record *r, int k, int64_t open, int64_t cases, sec_kernel_result *conclusion) {
    const sec_subject *subject = r->subject;
    const bool is_gradient = k < subject->signature.inputs, narrow = sec_dtype(subject->kernel.dtype)->size == 2;
    double best = INFINITY;
    for (int64_t c = 0; c < r->count; c++)
        if (counts(r, c) && r->outcomes[c].resolution[k] >= SEC_LOW_RESOLUTION) best = fmin(best, r->outcomes[c].resolution[k]);
    conclusion->resolution = best;
    SEC_PRINT(conclusion->finding.what,
              "%s%s could be half wrong and not show, in %" PRId64 " of %" PRId64 " ordinary cases: %s",
              is_gradient ? "the gradient of " : "", subject->signature.tensor[k].name, open, cases,
              !is_gradient || subject->exact ? "the reference is not finite, or rounding drowns it"
              : narrow && !subject->own.forward
                  ? "16 bits are too few for finite differences, so give the kernel an .op or a .reference"
                  : "at these inputs forward is too noisy or not smooth, or the gradient is NaN");
    conclusion->finding.tensor = k;
}

static sec_verdict weigh(const record *r, sec_kernel_result *conclusion) {
    const sec_subject *subject = r->subject;
    bool asked = false, moves = false;
    for (int k = 0; k < subject->signature.inputs + subject->signature.outputs; k++) {
        int64_t open, cases;
        if (!is_asked(subject, k)) continue;
        double resolution = resolution_of(r, k, &open, &cases);
        if (isinf(resolution)) return inconclusive(r, k, open, cases, conclusion), SEC_INCONCLUSIVE;
        conclusion->resolution = fmax(conclusion->resolution, resolution);
        if (resolution > BLUNT_ALONE && !sec_subject_has_reference(subject)) {
            SEC_PRINT(conclusion->finding.what,
                      "the gradient of %s could be %.0f%% off and not show: finite differences are too blunt here, so "
                      "give the kernel an .op or a .reference",
                      subject->signature.tensor[k].name, 100 * resolution);
            return SEC_INCONCLUSIVE;
        }
        asked = true;
        moves |= resolution > 0;
    }
    if (asked && (moves || sec_subject_is_given(subject) || sec_subject_has_reference(subject))) return SEC_PASS;
    conclusion->resolution = INFINITY;
    SEC_PRINT(conclusion->finding.what, "%s",
              asked ? "no output moves with any input, so finite differences show nothing; give the kernel an .op or a "
                      ".reference"
                    : "it keeps the contract, but with no gradient, .op or .reference its values cannot be judged");
    return SEC_INCONCLUSIVE;
}

void sec_conclude(const sec_subject *subject, const sec_case *cases, const sec_case_result *outcomes, int64_t count,
                  sec_kernel_result *conclusion) {
    const sec_case_result *last = &outcomes[count - 1];
    *conclusion = (sec_kernel_result){
        .verdict = last->verdict, .finding = last->finding, .first = cases[count - 1], .smallest = cases[count - 1]};
    for (int64_t c = 0; c < count; c++) {
        bool judged = true;
        for (int k = 0; k < subject->signature.inputs + subject->signature.outputs; k++)
            judged &= !is_asked(subject, k) || is_judged(&outcomes[c], k);
        conclusion->unjudged +=
            outcomes[c].verdict == SEC_PASS && !judged && (cases[c].layout == SEC_PACKED || subject->exact);
        *(outcomes[c].verdict == SEC_SKIP ? &conclusion->unsupported : &conclusion->cases) += 1;
        conclusion->forwards += outcomes[c].forwards;
        conclusion->backwards += outcomes[c].backwards;
        conclusion->share = fmax(conclusion->share, outcomes[c].share);
    }
    if (last->verdict >= SEC_FINDING || !conclusion->cases) {
        const int k = last->finding.tensor;
        conclusion->resolution = k >= 0 ? last->resolution[k] : INFINITY;
        return;
    }
    record r = {subject, cases, outcomes, count, malloc((size_t)count * sizeof(double))};
    conclusion->finding = (sec_finding){.tensor = -1, .rank = -1};
    if (!r.scratch) SEC_PRINT(conclusion->finding.what, "out of memory");
    conclusion->verdict = r.scratch ? weigh(&r, conclusion) : SEC_ERROR;
    free(r.scratch);
}

static void run_here(void *subject, const sec_case *at, sec_case_result *outcome) { sec_run_case(subject, at, outcome); }

void sec_check(const sec_subject *subject, const sec_plan *plan, const sec_runner *runner, sec_kernel_result *conclusion) {
    const sec_runner here = {run_here, (void *)subject};
    sec_case *cases = NULL;
    int64_t count = 0, done = 0;
    int status = sec_sweep(subject, plan, &cases, &count);
    sec_case_result *outcomes = status ? NULL : calloc((size_t)count, sizeof *outcomes);
    if (!runner) runner = &here;
    if (outcomes) {
        do runner->run(runner->context, &cases[done], &outcomes[done]);
        while (outcomes[done++].verdict < SEC_FINDING && done < count);
        sec_conclude(subject, cases, outcomes, done, conclusion);
        if (conclusion->verdict == SEC_FINDING) sec_shrink(subject, plan, runner, conclusion);
    } else {
        *conclusion = (sec_kernel_result){.verdict = status == SEC_UNSUPPORTED ? SEC_SKIP : SEC_ERROR,
                                       .resolution = INFINITY,
                                       .finding = {.tensor = -1, .rank = -1}};
        SEC_PRINT(conclusion->finding.what, "%s", status ? sec_message() : "out of memory");
    }
    free(outcomes);
    free(cases);
}

void sec_kernel_result_headline(const sec_subject *subject, const sec_kernel_result *c, char *text, size_t size) {
    if (c->verdict == SEC_PASS) {
        sec_append(text, size, "resolution %.0e in %" PRId64 " case%s", c->resolution, c->cases,
                   c->cases == 1 ? "" : "s");
        if (c->unjudged) sec_append(text, size, ", %" PRId64 " not judged", c->unjudged);
        if (c->unsupported) sec_append(text, size, ", %" PRId64 " more unsupported", c->unsupported);
        if (!sec_subject_has_reference(subject)) sec_append(text, size, "; gradient only, as there is no reference");
    } else if (c->verdict == SEC_FINDING) {
        sec_case_shape(&subject->signature, &c->smallest, " ", text, size);
        if (c->smallest.values != SEC_ORDINARY)
            sec_append(text, size, ", %s values", sec_value_names[c->smallest.values]);
        if (memcmp(c->smallest.dim, c->first.dim, sizeof c->first.dim) == 0) return;
        sec_append(text, size, "   (shrunk from ");
        sec_case_shape(&subject->signature, &c->first, " ", text, size);
        sec_append(text, size, ")");
    } else {
        sec_append(text, size, "%s", c->finding.what);
    }
}
