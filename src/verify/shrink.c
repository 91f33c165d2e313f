/* After a failure: finds the smallest shape that shows it, and what the shapes that do and do not fail say of it. */
#include "core/text.h"
#include "verify/check.h"
#include "verify/compare/pattern.h"

#include <inttypes.h>
#include <math.h>

enum { AFFORDABLE = 50000 }; /* elements */

typedef struct {
    const sec_subject *subject;
    const sec_signature *signature;
    const sec_plan *plan;
    const sec_runner *runner;
    sec_finding original;
    sec_case_result outcome; /* of the latest run */
} inquiry;

static sec_verdict run(inquiry *q, const sec_case *at) {
    for (int d = 0; d < q->signature->dims; d++)
        if (sec_fit(&q->signature->dim[d], at->dim[d]) != at->dim[d]) return SEC_SKIP;
    if (sec_case_elements(q->signature, at->dim) < 0) return SEC_SKIP;
    q->runner->run(q->runner->context, at, &q->outcome);
    return q->outcome.verdict;
}

/* Whether a case fails in the same way, so that shrinking does not wander off to another fault. */
static bool fails(inquiry *q, const sec_case *at) {
    const sec_finding *finding = &q->outcome.finding;
    if (run(q, at) != SEC_FINDING) return false;
    return q->original.by_value ? finding->by_value && finding->gradient == q->original.gradient
                                : finding->diagnosis == q->original.diagnosis;
}

static sec_case resized(sec_case at, int d, int64_t size) {
    at.dim[d] = size;
    return at;
}

/* The largest dimension goes first, which makes the later tries cheap. */
static void shrink(inquiry *q, sec_case *at, sec_finding *finding) {
    bool done[SEC_MAX_DIMS] = {false};
    for (int turn = 0; turn < q->signature->dims; turn++) {
        int d = -1;
        for (int e = 0; e < q->signature->dims; e++)
            if (!done[e] && (d < 0 || at->dim[e] > at->dim[d])) d = e;
        done[d] = true;
        for (int64_t rung = 0, tried = 0; !q->plan->dim[d] && sec_ladder((int)rung); rung++) {
            const sec_case smaller = resized(*at, d, sec_fit(&q->signature->dim[d], sec_ladder((int)rung)));
            if (smaller.dim[d] >= at->dim[d]) break;
            if (smaller.dim[d] == tried) continue;
            tried = smaller.dim[d];
            if (fails(q, &smaller)) *at = smaller, *finding = q->outcome.finding;
        }
    }
}

static bool explain(inquiry *q, sec_case at, sec_finding *finding) {
    at.explain = true;
    if (!fails(q, &at)) return false;
    *finding = q->outcome.finding;
    return true;
}

/* The block size whose multiples pass while the sizes between them fail; 0 if there is none. */
static int64_t block_of(inquiry *q, sec_case at, int d) {
    for (int64_t block = 2; block <= 256; block *= 2) {
        const int64_t sizes[] = {2 * block, block, 3 * block, 2 * block + 1, 3 * block - 1, 4 * block, 6 * block};
        int step = 0;
        for (; step < SEC_COUNT(sizes); step++) {
            at.dim[d] = sizes[step];
            if (sec_case_elements(q->signature, at.dim) > (int64_t)AFFORDABLE * 4) return step > 4 ? block : 0;
            if (sizes[step] % block ? !fails(q, &at) : run(q, &at) != SEC_PASS) break;
        }
        if (step == SEC_COUNT(sizes)) return block;
    }
    return 0;
}

static void add_reason(sec_finding *finding, sec_diagnosis diagnosis, const char *reason) {
    if (finding->by_value && finding->diagnosis != diagnosis && finding->weight < SEC_PLAIN) *finding->why = 0;
    SEC_APPEND(finding->why, "%s%s", *finding->why ? "; " : "", reason);
    if (finding->by_value) finding->diagnosis = diagnosis;
}

static void study_shapes(inquiry *q, const sec_case *roomy, const sec_case *smallest, sec_finding *finding) {
    char reason[160];
    for (int d = 0; d < q->signature->dims; d++) {
        const int64_t block = q->plan->dim[d] ? 0 : block_of(q, *roomy, d);
        if (!block) continue;
        SEC_PRINT(reason, "fails only when %s is not a multiple of %" PRId64, q->signature->dim[d].name, block);
        add_reason(finding, SEC_TAIL, reason);
        return;
    }
    for (int d = 0; d < q->signature->dims; d++) {
        const sec_dim *dim = &q->signature->dim[d];
        const int64_t size = smallest->dim[d], below = size - dim->multiple;
        const sec_case shorter = resized(*roomy, d, below);
        if (q->plan->dim[d] || below < dim->min || (below & (below - 1)) ||
            (finding->diagnosis == SEC_PRECISION && below < 32))
            continue;
        const bool is_time = below == 1 && sec_is_time(dim->name) && finding->weight < SEC_LIKELY;
        if ((below < 8 && !is_time) || run(q, &shorter) != SEC_PASS) continue;
        SEC_PRINT(reason,
                  is_time ? "one step is right, and the fault comes with the second (%s > %" PRId64 ")"
                          : "fails only when %s is above %" PRId64,
                  dim->name, below);
        add_reason(finding, is_time ? SEC_TIMESTEP : SEC_TAIL, reason);
        return;
    }
}

static void blame_layout(inquiry *q, const sec_case *at, sec_finding *finding) {
    static const char *const reasons[] = {"",
                                          "elements have gaps between them",
                                          "rows have gaps between them",
                                          "axes are permuted in memory",
                                          "the upstream gradient has a stride of 0",
                                          "tensors do not start on a 64-byte boundary"};
    sec_case packed = *at;
    packed.layout = SEC_PACKED;
    if (run(q, &packed) != SEC_PASS) return;
    const sec_diagnosis diagnosis = at->layout == SEC_UNALIGNED ? SEC_ALIGNMENT : SEC_STRIDE;
    sec_finding_why(finding, finding->diagnosis >= SEC_CRASH ? finding->diagnosis : diagnosis, SEC_PLAIN,
                    "fails only when %s, which the kernel's flags allow", reasons[at->layout]);
}

/* A few elements fit many patterns by chance, so the roomier case decides, unless it sees nothing where the smallest
 * plainly sees a structure. */
static void reconcile(inquiry *q, const sec_case *roomy, sec_case *smallest, sec_finding *finding) {
    sec_finding wider, briefer;
    char shape[256] = "";
    int time = 0;
    while (time < q->signature->dims && !sec_is_time(q->signature->dim[time].name)) time++;
    if (!explain(q, *roomy, &wider)) return;
    /* A recurrence spreads a fault in one gate over all of them, step by step. */
    const sec_case brief = time < q->signature->dims ? resized(*roomy, time, smallest->dim[time]) : *roomy;
    if (wider.weight < SEC_PLAIN && memcmp(brief.dim, roomy->dim, sizeof brief.dim) != 0 &&
        explain(q, brief, &briefer) && briefer.diagnosis == SEC_GATE)
        wider = briefer, roomy = &brief;
    if (finding->weight == SEC_PLAIN && (finding->diagnosis > SEC_SCALE ? !sec_finding_outranks(&wider, finding)
                                                                        : wider.diagnosis == finding->diagnosis))
        return;
    sec_case_shape(q->signature, roomy, " ", shape, sizeof shape);
    if (wider.tensor != finding->tensor && wider.weight)
        *finding = wider, *smallest = *roomy;
    else if (wider.weight)
        sec_finding_why(finding, wider.diagnosis, wider.weight, "at %s, %s", shape, wider.why);
    else if (finding->diagnosis == SEC_ZERO && finding->weight == SEC_PLAIN && time < q->signature->dims &&
             smallest->dim[time] == 1)
        sec_finding_why(finding, SEC_TIMESTEP, SEC_LIKELY,
                        "it is zero with one time step but not with more, so a step is left out");
    else
        sec_finding_why(finding, SEC_UNKNOWN, 0, "%s", "");
}

/* Which shapes fail says something only of an error that ordinary values show, well clear of its bound. */
static bool shapes_may_tell(const sec_signature *signature, const sec_case *smallest, const sec_finding *finding) {
    int64_t longest = 0;
    for (int d = 0; d < signature->dims; d++) longest = SEC_MAX(longest, smallest->dim[d]);
    if (!finding->by_value) return finding->diagnosis == SEC_UNWRITTEN || finding->diagnosis == SEC_OVERRUN;
    if (smallest->values != SEC_ORDINARY || finding->diagnosis == SEC_GATE ||
        fabs(finding->got - finding->expected) < 4 * finding->bound)
        return false;
    return finding->weight < SEC_PLAIN || finding->diagnosis == SEC_TAIL ||
           (finding->diagnosis <= SEC_SCALE && longest > 8);
}

void sec_shrink(const sec_subject *subject, const sec_plan *plan, const sec_runner *runner,
                sec_kernel_result *conclusion) {
    inquiry q = {subject, &subject->signature, plan, runner, conclusion->finding, {0}};
    sec_finding *finding = &conclusion->finding;
    sec_case *smallest = &conclusion->smallest;
    shrink(&q, smallest, finding);
    const bool has_shrunk = memcmp(smallest->dim, conclusion->first.dim, sizeof smallest->dim) != 0;
    const sec_case *roomy =
        sec_case_elements(q.signature, conclusion->first.dim) <= AFFORDABLE ? &conclusion->first : smallest;
    if (q.original.by_value) explain(&q, *smallest, finding);
    if (q.original.by_value && has_shrunk && roomy != smallest) reconcile(&q, roomy, smallest, finding);
    if (smallest->layout != SEC_PACKED)
        blame_layout(&q, smallest, finding);
    else if (shapes_may_tell(q.signature, smallest, finding))
        study_shapes(&q, roomy, smallest, finding);
}
