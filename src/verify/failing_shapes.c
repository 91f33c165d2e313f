#include "verify/failing_shapes.h"

#include "core/text.h"
#include "verify/diagnose/recurrence.h"

#include <inttypes.h>
#include <math.h>

enum {
    LARGEST_BLOCK = 256,
    MOST_ELEMENTS = 200000,     /* of a case that is run to find a block size */
    MOST_WORK = 5000000,        /* likewise */
    LEAST_CONVINCING_SIZES = 5, /* that must fit a block size, if the rest are too large to run */
    LEAST_SIZE_LIMIT = 8,       /* a fault that starts above a smaller size is just hidden in tiny cases */
    LEAST_PRECISION_LIMIT = 32, /* the same for a loss of precision, which grows with the length of a sum */
    GROSS_BOUNDS = 8,
    PASSING_DRAWS = 3,          /* of the values, at a size that is said to pass */
    LEAST_BOUNDS_FOR_SHAPES = 4 /* a smaller error comes and goes by chance */
};

/* Adds a reason to a finding. A wrong value also takes the diagnosis, and drops a doubtful reason for another one.
 * A formula is doubtful then, since a loop that covers no whole block looks like a term that was left out. */
static void add_reason(sec_finding *finding, sec_diagnosis diagnosis, const char *reason) {
    if (finding->is_wrong_value) {
        const bool is_doubtful = finding->confidence < SEC_CERTAIN || finding->diagnosis == SEC_FORMULA;
        if (finding->diagnosis != diagnosis && is_doubtful) finding->why[0] = '\0';
        finding->diagnosis = diagnosis;
    }
    SEC_APPEND(finding->why, "%s%s", *finding->why ? "; " : "", reason);
}

typedef enum { BLOCK_FITS, BLOCK_DOES_NOT_FIT, BLOCK_TOO_LARGE } block_evidence;

/* Tests whether multiples of a block size pass along a dimension, while sizes between them fail. */
static block_evidence test_block_size(sec_rerunner *rerunner, const sec_case *failing, int dim, int64_t block) {
    const int64_t sizes[] = {2 * block, block, 3 * block, 2 * block + 1, 3 * block - 1, 4 * block, 6 * block};
    for (int s = 0; s < SEC_COUNT(sizes); s++) {
        const sec_case test_case = sec_case_with_dim(*failing, dim, sizes[s]);
        const bool is_too_large = sec_case_elements(rerunner->signature, &test_case) > MOST_ELEMENTS ||
                                  sec_case_work(rerunner->signature, &test_case) > MOST_WORK;
        if (is_too_large) return s >= LEAST_CONVINCING_SIZES ? BLOCK_FITS : BLOCK_TOO_LARGE;

        const bool is_multiple = sizes[s] % block == 0;
        const bool fits =
            is_multiple ? sec_rerun_passes(rerunner, &test_case) : sec_rerun_fails_alike(rerunner, &test_case);
        if (!fits) return BLOCK_DOES_NOT_FIT;
    }
    return BLOCK_FITS;
}

static bool find_block_size(sec_rerunner *rerunner, const sec_case *failing, int dim, sec_finding *finding) {
    for (int64_t block = 2; block <= LARGEST_BLOCK; block *= 2) {
        const block_evidence evidence = test_block_size(rerunner, failing, dim, block);
        if (evidence == BLOCK_TOO_LARGE) return false;
        if (evidence == BLOCK_DOES_NOT_FIT) continue;

        char reason[SEC_FINDING_TEXT_SIZE];
        SEC_PRINT(reason, "fails only when %s is not a multiple of %" PRId64, rerunner->signature->dim[dim].name,
                  block);
        add_reason(finding, SEC_TAIL, reason);
        return true;
    }
    return false;
}

/* A fault that needs certain values can pass one draw of them by chance. */
static bool passes_every_draw(sec_rerunner *rerunner, sec_case test_case) {
    for (int draw = 0; draw < PASSING_DRAWS; draw++) {
        if (!sec_rerun_passes(rerunner, &test_case)) return false;
        test_case.seed++;
    }
    return true;
}

/* An error near its bound comes and goes with the values. */
static bool fails_every_draw(sec_rerunner *rerunner, sec_case test_case) {
    for (int draw = 0; draw < PASSING_DRAWS; draw++) {
        test_case.seed++;
        if (!sec_rerun_fails_alike(rerunner, &test_case)) return false;
    }
    return true;
}

/* A fault may need a number of elements, or a rare value, which any dimension can supply. */
static bool fails_with_another_dim_doubled(sec_rerunner *rerunner, sec_case passing, int dim) {
    for (int d = 0; d < rerunner->signature->dims; d++) {
        const sec_case larger = sec_case_with_dim(passing, d, 2 * passing.dim[d]);
        if (d != dim && !rerunner->constraints->dim[d] && sec_rerun_fails_alike(rerunner, &larger)) return true;
    }
    return false;
}

static int64_t power_of_two_below(int64_t size) {
    int64_t power = 1;
    while (2 * power < size) power *= 2;
    return power;
}

/* Tests whether the fault starts above a power of two along a dimension, such as the size of a tile. */
static bool find_size_limit(sec_rerunner *rerunner, const sec_case *failing, int d, int64_t least_failing_size,
                            sec_finding *finding) {
    const sec_dim *dim = &rerunner->signature->dim[d];
    const int64_t limit = power_of_two_below(least_failing_size);
    if (limit < dim->min || limit < LEAST_SIZE_LIMIT) return false;

    /* An error that grows with the size crosses its bound somewhere too, but is not gross when it does. */
    const bool is_just_above = least_failing_size == limit + dim->multiple;
    const bool is_gross = fabs(finding->got - finding->expected) > GROSS_BOUNDS * finding->bound;
    if (!is_just_above && !is_gross) return false;
    if (finding->diagnosis == SEC_PRECISION && (!is_just_above || limit < LEAST_PRECISION_LIMIT)) return false;
    if (!passes_every_draw(rerunner, sec_case_with_dim(*failing, d, limit))) return false;
    if (!is_gross && !fails_every_draw(rerunner, sec_case_with_dim(*failing, d, least_failing_size))) return false;

    char reason[SEC_FINDING_TEXT_SIZE];
    if (fails_with_another_dim_doubled(rerunner, sec_case_with_dim(*failing, d, limit), d))
        SEC_PRINT(reason, "fails when %s is above %" PRId64 ", or another dimension grows", dim->name, limit);
    else
        SEC_PRINT(reason, "fails only when %s is above %" PRId64, dim->name, limit);

    /* Unless the fault starts just there, the limit need be no tile's, and a clear pattern in the values stands. */
    const bool keeps_pattern = !is_just_above && finding->confidence == SEC_CERTAIN;
    add_reason(finding, keeps_pattern ? finding->diagnosis : SEC_TAIL, reason);
    return true;
}

/* Tests whether a recurrence is right for one step, so that the fault lies in what it carries to the next. */
static void find_second_step(sec_rerunner *rerunner, const sec_case *failing, const sec_case *smallest,
                             sec_finding *finding) {
    if (finding->recurrence != SEC_RECURRENT || finding->confidence >= SEC_LIKELY) return;

    const int time = sec_time_dim(rerunner->signature);
    if (rerunner->constraints->dim[time] || smallest->dim[time] != 2) return;
    if (!passes_every_draw(rerunner, sec_case_with_dim(*failing, time, 1))) return;

    char reason[SEC_FINDING_TEXT_SIZE];
    SEC_PRINT(reason, "one step is right, and the fault comes with the second (%s > 1)",
              rerunner->signature->dim[time].name);
    add_reason(finding, SEC_TIMESTEP, reason);
}

static void blame_layout(sec_rerunner *rerunner, const sec_case *failing, sec_finding *finding) {
    static const char *const conditions[SEC_LAYOUTS] = {
        [SEC_GAPS] = "tensors have gaps between their elements",
        [SEC_PITCHED] = "tensors have gaps between their rows",
        [SEC_PERMUTED] = "tensors have their axes permuted in memory",
        [SEC_BROADCAST] = "upstream gradients have a stride of 0",
        [SEC_UNALIGNED] = "tensors do not start on a 64-byte boundary",
        [SEC_TRANSPOSED_VIEWS] = "tensors are transposed in memory",
        [SEC_EXPANDED] = "inputs have a stride of 0",
    };
    sec_case packed = *failing;
    packed.layout = SEC_PACKED;
    if (!sec_rerun_passes(rerunner, &packed)) return;

    sec_diagnosis diagnosis = failing->layout == SEC_UNALIGNED ? SEC_ALIGNMENT : SEC_STRIDE;
    if (finding->diagnosis == SEC_CRASH || finding->diagnosis == SEC_TIMEOUT) diagnosis = finding->diagnosis;
    sec_finding_why(finding, diagnosis, SEC_CERTAIN, "fails only when %s, as a caller may pass them",
                    conditions[failing->layout]);
}

static bool could_shapes_explain(const sec_signature *signature, const sec_case *smallest, const sec_finding *finding) {
    if (!finding->is_wrong_value) return finding->diagnosis == SEC_UNWRITTEN || finding->diagnosis == SEC_OVERRUN;
    if (smallest->values != SEC_ORDINARY || finding->diagnosis == SEC_GATE) return false;
    if (fabs(finding->got - finding->expected) < LEAST_BOUNDS_FOR_SHAPES * finding->bound) return false;
    if (finding->confidence < SEC_CERTAIN || finding->diagnosis == SEC_TAIL || finding->diagnosis == SEC_FORMULA)
        return true;

    /* A wrong factor that could not be shrunk to a small case must depend on the size too. */
    int64_t longest = 0;
    for (int d = 0; d < signature->dims; d++) longest = SEC_MAX(longest, smallest->dim[d]);
    return finding->diagnosis <= SEC_SCALE && longest > LEAST_SIZE_LIMIT;
}

void sec_study_failing_shapes(sec_rerunner *rerunner, const sec_case *larger, const sec_case *smallest,
                              sec_finding *finding) {
    const sec_signature *signature = rerunner->signature;
    const int64_t *fixed = rerunner->constraints->dim;
    if (smallest->layout != SEC_PACKED) {
        blame_layout(rerunner, smallest, finding);
        return;
    }
    if (!could_shapes_explain(signature, smallest, finding)) return;

    /* A wrong formula shows in any case, so the cheapest will do. */
    const bool is_formula = finding->diagnosis == SEC_FORMULA;
    for (int d = 0; d < signature->dims; d++)
        if (!fixed[d] && find_block_size(rerunner, is_formula ? smallest : larger, d, finding)) return;
    if (is_formula) return;

    for (int d = 0; d < signature->dims; d++)
        if (!fixed[d] && find_size_limit(rerunner, larger, d, smallest->dim[d], finding)) return;
    find_second_step(rerunner, larger, smallest, finding);
}
