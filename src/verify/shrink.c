#include "verify/shrink.h"

#include "core/text.h"
#include "verify/case/shapes.h"
#include "verify/checks/thresholds.h"
#include "verify/diagnose/dimension_factor.h"
#include "verify/diagnose/recurrence.h"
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

static bool ties_dims_together(const sec_signature *signature) {
    sec_case least = sec_case_default(signature, 0);
    for (int d = 0; d < signature->dims; d++) least.dim[d] = sec_nearest_allowed_size(&signature->dim[d], 1);
    return signature->relations > 0 || !sec_case_is_valid(signature, &least);
}

/* With a limit such as k<=d, one dimension can shrink only once another has. */
static void shrink_shape(sec_rerunner *rerunner, sec_case *smallest, sec_finding *finding) {
    shrink_each_dim(rerunner, smallest, finding);
    if (ties_dims_together(rerunner->signature)) shrink_each_dim(rerunner, smallest, finding);
}

/* Runs a case again with the further calls that explain a fault. Returns whether it still fails alike. */
static bool explain_case(sec_rerunner *rerunner, sec_case test_case, sec_finding *finding) {
    test_case.explains = true;
    if (!sec_rerun_fails_alike(rerunner, &test_case)) return false;

    *finding = rerunner->latest.finding;
    return true;
}

/* A failing case that is larger than the smallest, and its diagnosis. */
typedef struct {
    sec_case test_case;
    sec_finding finding;
} second_opinion;

/* A recurrence spreads a fault in one gate over all of them, step by step. So a doubtful opinion is replaced by that of
 * the same case with the fewest time steps, if that shows a gate. */
static void look_for_gate(sec_rerunner *rerunner, const sec_case *smallest, second_opinion *opinion) {
    const int time = sec_time_dim(rerunner->signature);
    if (time == SEC_NO_TIME_DIM || opinion->finding.confidence == SEC_CERTAIN) return;
    if (opinion->test_case.dim[time] == smallest->dim[time]) return;

    second_opinion brief = {.test_case = sec_case_with_dim(opinion->test_case, time, smallest->dim[time])};
    if (explain_case(rerunner, brief.test_case, &brief.finding) && brief.finding.diagnosis == SEC_GATE)
        *opinion = brief;
}

/* Returns whether the smallest case's diagnosis stands against that of a larger case. A factor, a tail or a formula
 * stands only if the larger case shows it too, since a few elements fit one by chance. Another structure, such as a
 * gate, stands unless the larger case has a better diagnosis. */
static bool stands_against(const sec_finding *finding, const sec_finding *of_larger) {
    if (finding->confidence < SEC_CERTAIN) return false;
    if (finding->diagnosis == SEC_FORMULA) return strcmp(finding->why, of_larger->why) == 0;
    if (finding->diagnosis > SEC_TAIL) return !sec_finding_outranks(of_larger, finding);

    return of_larger->diagnosis == finding->diagnosis && strcmp(of_larger->relation, finding->relation) == 0;
}

/* Returns whether a recurrence gives zeros for one time step, and other wrong values for more. */
static bool is_zero_only_at_one_step(const sec_signature *signature, const sec_kernel_result *result,
                                     const second_opinion *opinion) {
    const sec_finding *finding = &result->finding;
    if (finding->recurrence != SEC_RECURRENT || opinion->finding.tensor != finding->tensor) return false;

    const int time = sec_time_dim(signature);
    const bool is_zero = finding->diagnosis == SEC_ZERO && finding->confidence == SEC_CERTAIN;
    return is_zero && result->smallest.dim[time] == 1 && opinion->test_case.dim[time] > 1;
}

/* Gives the result the diagnosis of another case, and says at which. */
static void adopt(const sec_signature *signature, const second_opinion *opinion, sec_kernel_result *result) {
    sec_finding *finding = &result->finding;
    const sec_finding *other = &opinion->finding;
    const bool has_pattern = other->confidence != SEC_NO_PATTERN;
    const bool is_other_tensor = other->tensor != finding->tensor || other->is_gradient != finding->is_gradient;
    if (is_other_tensor && has_pattern && other->diagnosis != SEC_FORMULA) {
        *finding = *other;
        result->smallest = opinion->test_case;
        return;
    }

    sec_finding_forget_diagnosis(finding);
    if (!*other->why || (is_other_tensor && !has_pattern)) return;

    char place[256] = "";
    sec_case_shape(signature, &opinion->test_case, " ", place, sizeof place);
    if (opinion->test_case.values != result->smallest.values)
        SEC_APPEND(place, " with %s values", sec_value_names[opinion->test_case.values]);
    sec_finding_why(finding, other->diagnosis, other->confidence, "at %s, %s", place, other->why);
    if (is_other_tensor) return;

    finding->relative_error = other->relative_error;
    finding->mistake = other->mistake;
    finding->factor = other->factor;
    SEC_PRINT(finding->relation, "%s", other->relation);
}

/* Lets the case that failed first, which has more elements to show a pattern, correct the smallest case's diagnosis. */
static void take_second_opinion(sec_rerunner *rerunner, sec_kernel_result *result) {
    sec_finding *finding = &result->finding;
    second_opinion opinion = {.test_case = result->failed};
    if (!explain_case(rerunner, opinion.test_case, &opinion.finding)) return;
    if (opinion.finding.recurrence != SEC_RECURRENCE_UNTESTED) finding->recurrence = opinion.finding.recurrence;

    sec_compare_relations(finding, &opinion.finding);
    look_for_gate(rerunner, &result->smallest, &opinion);
    if (stands_against(finding, &opinion.finding)) return;

    if (opinion.finding.confidence == SEC_NO_PATTERN && is_zero_only_at_one_step(rerunner->signature, result, &opinion))
        sec_finding_why(finding, SEC_TIMESTEP, SEC_LIKELY,
                        "it is zero with one time step but not with more, as if a step were left out");
    else
        adopt(rerunner->signature, &opinion, result);
}

/* Returns a case in which no free dimension is tiny, and few are equal. In a smaller one, mistakes coincide: with one
 * row, a wrong eps is a wrong factor, and with as many keys as queries, the two alignments of a mask are the same. */
static sec_case with_room(const sec_rerunner *rerunner, sec_case test_case) {
    static const int64_t sizes[] = {9, 7, 11, 13};
    for (int d = 0; d < rerunner->signature->dims; d++) {
        const int64_t size = sec_nearest_allowed_size(&rerunner->signature->dim[d], sizes[d % SEC_COUNT(sizes)]);
        if (!rerunner->constraints->dim[d]) test_case.dim[d] = SEC_MAX(test_case.dim[d], size);
    }

    const sec_shape_rules rules = {.signature = rerunner->signature, .constraints = rerunner->constraints};
    sec_make_valid(&rules, &test_case, 0);
    return test_case;
}

/* Lets a case with room name a formula or tell noise from a systematic error, or overturn what smaller cases showed of
 * that. `own` is the smallest case's diagnosis. */
static void take_roomy_opinion(sec_rerunner *rerunner, const sec_finding *own, sec_kernel_result *result) {
    sec_finding *finding = &result->finding;
    second_opinion opinion = {.test_case = with_room(rerunner, result->smallest)};
    const bool is_affordable = sec_case_elements(rerunner->signature, &opinion.test_case) <= AFFORDABLE_ELEMENTS;
    if (sec_case_same_shape(&opinion.test_case, &result->smallest) || !is_affordable) return;
    if (!explain_case(rerunner, opinion.test_case, &opinion.finding)) return;

    sec_compare_relations(finding, &opinion.finding);

    const sec_finding *other = &opinion.finding;
    if (own->diagnosis == SEC_FORMULA && own->tensor == finding->tensor && stands_against(own, other)) {
        sec_finding_why(finding, SEC_FORMULA, own->confidence, "%s", own->why);
        return;
    }

    const bool is_about_formula = other->diagnosis == SEC_FORMULA || finding->diagnosis == SEC_FORMULA;
    const bool is_weak =
        finding->confidence < SEC_LIKELY || (finding->diagnosis == SEC_SCALE && other->diagnosis == SEC_PRECISION);
    const bool says_more = *other->why && other->diagnosis <= SEC_SCALE;
    if (is_about_formula || (is_weak && says_more)) adopt(rerunner->signature, &opinion, result);
}

/* A wrong eps is measured best on tiny values, where it outweighs what it is added to. */
static void sharpen_formula(sec_rerunner *rerunner, sec_kernel_result *result) {
    const bool is_vague = result->finding.diagnosis == SEC_FORMULA && result->finding.confidence < SEC_CERTAIN;
    if (!is_vague || rerunner->constraints->has_values) return;

    second_opinion opinion = {.test_case = with_room(rerunner, result->smallest)};
    opinion.test_case.values = SEC_TINY;
    if (!explain_case(rerunner, opinion.test_case, &opinion.finding)) return;
    if (opinion.finding.diagnosis == SEC_FORMULA) adopt(rerunner->signature, &opinion, result);
}

static void diagnose_wrong_value(sec_rerunner *rerunner, const sec_subject *subject, bool is_affordable,
                                 sec_kernel_result *result) {
    if (!result->smallest.explains) explain_case(rerunner, result->smallest, &result->finding);
    const sec_finding own = result->finding;
    if (is_affordable && !sec_case_same_shape(&result->smallest, &result->failed))
        take_second_opinion(rerunner, result);

    /* Finite differences take many calls to explain a gradient, so a further case is worth it only with a reference. */
    const bool is_cheap = sec_subject_has_built_in_reference(subject) || !result->finding.is_gradient;
    const bool could_learn = sec_subject_has_built_in_reference(subject) || result->finding.diagnosis <= SEC_SCALE;
    if (!is_cheap || !could_learn || sec_subject_has_all_inputs(subject)) return;

    take_roomy_opinion(rerunner, &own, result);
    sharpen_formula(rerunner, result);
}

/* A race may fall the same way in each of a case's few runs, and so look like a wrong value. If more runs show it, it
 * is the fault. A case of the user's own inputs is spared those runs, since it may be slow. */
static void look_for_race(sec_rerunner *rerunner, const sec_subject *subject, sec_kernel_result *result) {
    const bool is_large = sec_case_elements(&subject->signature, &result->smallest) > SEC_MOST_ELEMENTS_TO_REPEAT;
    if (is_large || sec_subject_has_all_inputs(subject)) return;
    if (!sec_rerun_varies(rerunner, result->smallest)) return;

    result->finding = rerunner->latest.finding;
    rerunner->original = result->finding;
    shrink_shape(rerunner, &result->smallest, &result->finding);
}

void sec_shrink(const sec_subject *subject, const sec_constraints *constraints, const sec_runner *runner,
                sec_kernel_result *result) {
    sec_rerunner rerunner = {
        .signature = &subject->signature, .constraints = constraints, .runner = runner, .original = result->finding};
    shrink_shape(&rerunner, &result->smallest, &result->finding);
    if (rerunner.original.is_wrong_value) look_for_race(&rerunner, subject, result);

    const bool is_affordable = sec_case_elements(&subject->signature, &result->failed) <= AFFORDABLE_ELEMENTS;
    if (rerunner.original.is_wrong_value) diagnose_wrong_value(&rerunner, subject, is_affordable, result);

    const sec_case *larger = is_affordable ? &result->failed : &result->smallest;
    sec_study_failing_shapes(&rerunner, larger, &result->smallest, &result->finding);
}
