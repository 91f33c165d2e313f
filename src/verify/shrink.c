#include "verify/shrink.h"

#include "verify/case/shapes.h"
#include "verify/compare/region.h"
#include "verify/failing_shapes.h"

/* The case that failed first is used for the diagnosis too, if it has no more elements than this. */
enum { AFFORDABLE_ELEMENTS = 50000 };

/* Moves a dimension down to the smallest sweep size at which the case still fails. */
static void shrink_dim(sec_rerunner *rerunner, int dim, sec_case *smallest, sec_finding *finding) {
    int64_t tried = 0;
    for (int s = 0; s < sec_sweep_size_count; s++) {
        const int64_t size = sec_nearest_allowed_size(&rerunner->signature->dim[dim], sec_sweep_sizes[s]);
        if (size >= smallest->dim[dim]) return;
        if (size == tried) continue;
        tried = size;

        const sec_case smaller = sec_case_with_dim(*smallest, dim, size);
        if (sec_rerun_fails_alike(rerunner, &smaller)) {
            *smallest = smaller;
            *finding = rerunner->latest.finding;
            return;
        }
    }
}

/* The largest dimension goes first, which makes the later runs cheap. */
static void shrink_each_dim(sec_rerunner *rerunner, sec_case *smallest, sec_finding *finding) {
    const int dims = rerunner->signature->dims;
    bool is_done[SEC_MAX_DIMS] = {false};
    for (int turn = 0; turn < dims; turn++) {
        int largest = SEC_NO_DIM;
        for (int d = 0; d < dims; d++)
            if (!is_done[d] && (largest == SEC_NO_DIM || smallest->dim[d] > smallest->dim[largest])) largest = d;

        is_done[largest] = true;
        if (!rerunner->constraints->dim[largest]) shrink_dim(rerunner, largest, smallest, finding);
    }
}

/* Runs a case again with the further calls that explain a fault. Returns whether it still fails alike. */
static bool explain_case(sec_rerunner *rerunner, sec_case test_case, sec_finding *finding) {
    test_case.explains = true;
    if (!sec_rerun_fails_alike(rerunner, &test_case)) return false;

    *finding = rerunner->latest.finding;
    return true;
}

static int time_dim_of(const sec_signature *signature) {
    for (int d = 0; d < signature->dims; d++)
        if (sec_is_time_dimension(signature->dim[d].name)) return d;
    return SEC_NO_DIM;
}

/* A failing case that is larger than the smallest, and its diagnosis. */
typedef struct {
    sec_case test_case;
    sec_finding finding;
} second_opinion;

/* A recurrence spreads a fault in one gate over all of them, step by step. So a doubtful opinion is replaced by that of
 * the same case with the fewest time steps, if that shows a gate. */
static void look_for_gate(sec_rerunner *rerunner, const sec_case *smallest, second_opinion *opinion) {
    const int time = time_dim_of(rerunner->signature);
    if (time == SEC_NO_DIM || opinion->finding.confidence == SEC_CERTAIN) return;
    if (opinion->test_case.dim[time] == smallest->dim[time]) return;

    second_opinion brief = {.test_case = sec_case_with_dim(opinion->test_case, time, smallest->dim[time])};
    if (explain_case(rerunner, brief.test_case, &brief.finding) && brief.finding.diagnosis == SEC_GATE)
        *opinion = brief;
}

/* Returns whether the smallest case's diagnosis stands against that of a larger case. A factor stands only if the
 * larger case shows it too, since a few elements fit one by chance. A structure, such as a tail, stands unless the
 * larger case has a better diagnosis. */
static bool stands_against(const sec_finding *finding, const sec_finding *of_larger) {
    if (finding->confidence < SEC_CERTAIN) return false;

    const bool is_structure = finding->diagnosis > SEC_SCALE;
    return is_structure ? !sec_finding_outranks(of_larger, finding) : of_larger->diagnosis == finding->diagnosis;
}

static bool is_zero_at_one_time_step(const sec_signature *signature, const sec_kernel_result *result) {
    const int time = time_dim_of(signature);
    const bool is_zero = result->finding.diagnosis == SEC_ZERO && result->finding.confidence == SEC_CERTAIN;
    return is_zero && time != SEC_NO_DIM && result->smallest.dim[time] == 1;
}

/* Lets the case that failed first, which has more elements to show a pattern, correct the smallest case's diagnosis. */
static void take_second_opinion(sec_rerunner *rerunner, sec_kernel_result *result) {
    sec_finding *finding = &result->finding;
    second_opinion opinion = {.test_case = result->failed};
    if (!explain_case(rerunner, opinion.test_case, &opinion.finding)) return;
    look_for_gate(rerunner, &result->smallest, &opinion);
    if (stands_against(finding, &opinion.finding)) return;

    const bool has_pattern = opinion.finding.confidence != SEC_NO_PATTERN;
    if (has_pattern && opinion.finding.tensor != finding->tensor) {
        *finding = opinion.finding;
        result->smallest = opinion.test_case;
    } else if (has_pattern) {
        char shape[256] = "";
        sec_case_shape(rerunner->signature, &opinion.test_case, " ", shape, sizeof shape);
        sec_finding_why(finding, opinion.finding.diagnosis, opinion.finding.confidence, "at %s, %s", shape,
                        opinion.finding.why);
    } else if (is_zero_at_one_time_step(rerunner->signature, result)) {
        sec_finding_why(finding, SEC_TIMESTEP, SEC_LIKELY,
                        "it is zero with one time step but not with more, so a step is left out");
    } else {
        sec_finding_forget_diagnosis(finding);
    }
}

void sec_shrink(const sec_subject *subject, const sec_constraints *constraints, const sec_runner *runner,
                sec_kernel_result *result) {
    sec_rerunner rerunner = {
        .signature = &subject->signature, .constraints = constraints, .runner = runner, .original = result->finding};
    shrink_each_dim(&rerunner, &result->smallest, &result->finding);

    const bool has_shrunk = !sec_case_same_shape(&result->smallest, &result->failed);
    const bool is_affordable = sec_case_elements(&subject->signature, &result->failed) <= AFFORDABLE_ELEMENTS;
    if (rerunner.original.is_wrong_value) {
        explain_case(&rerunner, result->smallest, &result->finding);
        if (has_shrunk && is_affordable) take_second_opinion(&rerunner, result);
    }

    const sec_case *larger = is_affordable ? &result->failed : &result->smallest;
    sec_study_failing_shapes(&rerunner, larger, &result->smallest, &result->finding);
}
