#include "verify/diagnose/formula.h"

#include "core/compare.h"
#include "core/text.h"
#include "ops/mistakes/table.h"
#include "verify/diagnose/formula_fit.h"
#include "verify/exec/generate.h"

enum { MOST_DIGITS = 9, MOST_DECADES = 12, DESCRIPTION_SIZE = 128, MOST_LISTED_BYTES = 140 };

/* On other values or outputs, a formula is ruled out if it lies this many times farther from the kernel than another,
 * and by more than so many roundings. */
static const double FARTHER_RATIO = 4;
static const double FARTHER_ROUNDINGS = 4;

/* A fitted value is only "about" right if this multiple of it fits as well. */
static const double VAGUE_RATIO = 1.5;

/* Among formulas that fit equally well, that which assumes least is preferred. */
typedef enum {
    BACKWARD_MISTAKE, /* it also explains why the outputs are right */
    FIXED_MISTAKE,
    COMMON_FACTOR, /* it is no mistake in the formula, and the pattern finder names it */
    FITTED_MISTAKE
} formula_kind;

/* The formulas that have not been ruled out. */
typedef struct {
    sec_formula_fit *formula;
    int count;
} candidates;

static formula_kind kind_of(const sec_formula_fit *formula) {
    const sec_mistake *mistake = formula->choice.mistake;
    if (mistake->id == SEC_NO_MISTAKE) return COMMON_FACTOR;
    if (sec_mistake_is_fitted(mistake)) return FITTED_MISTAKE;
    return mistake->is_in_backward ? BACKWARD_MISTAKE : FIXED_MISTAKE;
}

static void add(candidates *list, sec_formula_fit formula) {
    list->formula[list->count] = formula;
    list->count++;
}

/* Lists the formulas that match, and clearly beat the right one. `no_mistake` is the end of the table. */
static void list_matches(sec_formula_fitter *fitter, const sec_mistake *mistakes, const sec_formula_fit *right,
                         candidates *list) {
    const sec_mistake *no_mistake = right->choice.mistake;
    for (const sec_mistake *mistake = mistakes; mistake <= no_mistake; mistake++) {
        if (mistake->is_in_backward && fitter->wrong->operand->role != SEC_DIN) continue;

        const sec_formula_fit formula =
            mistake == no_mistake ? sec_fit_common_factor(fitter, mistake) : sec_fit_mistake(fitter, mistake);
        if (formula.matches && sec_fits_clearly_worse(right, &formula)) add(list, formula);
    }
}

static void drop_worse_fits(candidates *list) {
    sec_formula_fit best = {.misfit = INFINITY};
    for (int k = 0; k < list->count; k++)
        if (list->formula[k].misfit < best.misfit) best = list->formula[k];

    candidates kept = {.formula = list->formula};
    for (int k = 0; k < list->count; k++)
        if (!sec_fits_clearly_worse(&list->formula[k], &best)) add(&kept, list->formula[k]);
    *list = kept;
}

static double relative_distance(const sec_operand *operand, const double *got, const double *values) {
    double error = 0;
    double size = operand->precision.underflow;
    for (int64_t i = 0; i < operand->count; i++) {
        if (!isfinite(got[i])) continue;
        error += sec_error(got[i], values[i]);
        size += fabs(got[i]) + operand->precision.underflow;
    }
    return error / size;
}

/* Returns how far a formula lies from the results in `kernel`, for the arguments there. If the wrong result is an
 * output, the other outputs count too. */
static double distance_from_kernel(sec_formula_fitter *fitter, const sec_formula_fit *formula,
                                   const sec_arrays *kernel) {
    const sec_operand *operand = fitter->wrong->operand;
    if (!sec_run_formula(fitter, formula, kernel)) return INFINITY;
    double distance = relative_distance(operand, sec_array(kernel, operand), fitter->values);
    if (operand->role != SEC_OUT) return distance;

    SEC_EACH (output, fitter->run->out) {
        if (output->index == operand->index) continue;
        sec_harness_get_out(&fitter->harness, output->index, sec_array(&fitter->outputs, output));
        distance += relative_distance(output, sec_array(kernel, output), sec_array(&fitter->outputs, output));
    }
    return distance;
}

/* Drops the formulas that lie far from the results in `kernel`, while the right one or another lies near. */
static void drop_distant(sec_formula_fitter *fitter, const sec_arrays *kernel, const sec_formula_fit *right,
                         candidates *list) {
    double *distance = SEC_NEW(&fitter->pool, double, list->count);
    if (!distance) return;

    double least = distance_from_kernel(fitter, right, kernel);
    for (int k = 0; k < list->count; k++) {
        distance[k] = distance_from_kernel(fitter, &list->formula[k], kernel);
        least = fmin(least, distance[k]);
    }

    const double farthest = FARTHER_RATIO * least + FARTHER_ROUNDINGS * fitter->wrong->operand->precision.eps;
    candidates kept = {.formula = list->formula};
    for (int k = 0; k < list->count; k++)
        if (distance[k] <= farthest) add(&kept, list->formula[k]);
    *list = kept;
}

/* Calls the kernel on values of another kind, and drops the formulas that it does not follow there. A wrong eps and a
 * wrong factor are alike on tiny values, for one, and nothing alike on ordinary ones. */
static void drop_by_other_values(sec_formula_fitter *fitter, sec_probe *probe, sec_value_kind values,
                                 const sec_formula_fit *right, candidates *list) {
    const sec_case *test_case = probe->run->test_case;
    const bool is_new = values != test_case->values && !sec_subject_has_all_inputs(probe->run->subject);
    if (list->count == 0 || !is_new || test_case->layout != SEC_PACKED || !sec_probe_reset(probe)) return;

    sec_generate_arguments(probe->run, values, &probe->changed);
    if (sec_probe_result(probe)) drop_distant(fitter, &probe->changed, right, list);
}

static void keep_simplest_kind(candidates *list) {
    formula_kind simplest = FITTED_MISTAKE;
    for (int k = 0; k < list->count; k++) simplest = SEC_MIN(simplest, kind_of(&list->formula[k]));

    candidates kept = {.formula = list->formula};
    for (int k = 0; k < list->count; k++)
        if (kind_of(&list->formula[k]) == simplest) add(&kept, list->formula[k]);
    *list = kept;
}

static bool fits_as_well(sec_formula_fitter *fitter, const sec_formula_fit *best, double value) {
    const sec_formula_fit other = sec_try_mistake(fitter, best->choice.mistake, value);
    return other.matches && !sec_fits_clearly_worse(&other, best);
}

/* Returns the value with the fewest digits that fits as well as the best. */
static double shortest_value(sec_formula_fitter *fitter, const sec_formula_fit *best) {
    const double value = best->choice.value;
    for (int digits = 1; digits < MOST_DIGITS; digits++) {
        const double unit = pow(10, floor(log10(value)) + 1 - digits);
        const double rounded = round(value / unit) * unit;
        if (fits_as_well(fitter, best, rounded)) return rounded;
    }
    return value;
}

/* Describes a value that fits as zero, with the smallest power of ten that would have shown. Returns whether that is
 * too small to matter. */
static bool describe_zero(sec_formula_fitter *fitter, const sec_formula_fit *best, char *text, size_t size) {
    const sec_mistake *mistake = best->choice.mistake;
    sec_append(text, size, "%s", mistake->if_zero);

    double limit = sec_starting_value(fitter, mistake);
    for (int decade = 0; decade < MOST_DECADES; decade++) {
        if (fits_as_well(fitter, best, limit / 10)) {
            sec_append(text, size, ", or is below %.1g", limit);
            return false;
        }
        limit /= 10;
    }
    return true;
}

/* Appends the description of a formula. Returns whether its value, if it has one, is sharply known. */
static bool describe(sec_formula_fitter *fitter, const sec_formula_fit *formula, char *text, size_t size) {
    const sec_mistake *mistake = formula->choice.mistake;
    if (mistake->if_zero && fits_as_well(fitter, formula, 0)) return describe_zero(fitter, formula, text, size);

    sec_append(text, size, "%s", mistake->description);
    if (!sec_mistake_is_fitted(mistake)) return true;

    const double value = shortest_value(fitter, formula);
    const bool is_vague =
        fits_as_well(fitter, formula, value * VAGUE_RATIO) || fits_as_well(fitter, formula, value / VAGUE_RATIO);
    sec_append(text, size, " %s%.*g", is_vague ? "about " : "", MOST_DIGITS, value);
    return !is_vague;
}

static void report_formula(sec_formula_fitter *fitter, const sec_formula_fit *formula, sec_finding *finding) {
    char description[DESCRIPTION_SIZE] = "";
    const bool is_sharp = describe(fitter, formula, description, sizeof description);
    sec_finding_why(finding, SEC_FORMULA, is_sharp ? SEC_CERTAIN : SEC_LIKELY, "%s is what %s gives if %s",
                    fitter->wrong->operand->name, fitter->kernel.op, description);
    finding->mistake = formula->choice.mistake->id;
}

static void report_rivals(sec_formula_fitter *fitter, const candidates *list, sec_finding *finding) {
    if (finding->confidence != SEC_NO_PATTERN) return;

    char rivals[2 * DESCRIPTION_SIZE] = "";
    for (int k = 0; k < list->count; k++) {
        SEC_APPEND(rivals, "%s", k ? "; or " : ": ");
        describe(fitter, &list->formula[k], rivals, sizeof rivals);
    }
    SEC_PRINT(finding->why, "these inputs cannot tell %d mistakes apart that all fit%s", list->count,
              strlen(rivals) <= MOST_LISTED_BYTES ? rivals : "");
}

static bool find_formula(sec_formula_fitter *fitter, sec_probe *probe, const sec_mistake *mistakes,
                         sec_finding *finding) {
    int count = 0;
    while (mistakes[count].id != SEC_NO_MISTAKE) count++;
    candidates list = {.formula = SEC_NEW(&fitter->pool, sec_formula_fit, count + 1)};
    if (!list.formula) return false;

    const sec_formula_fit right = sec_try_mistake(fitter, &mistakes[count], 0);
    list_matches(fitter, mistakes, &right, &list);
    drop_worse_fits(&list);
    if (list.count > 1 && probe->wrong->operand->role == SEC_OUT)
        drop_distant(fitter, &probe->run->values, &right, &list);
    drop_by_other_values(fitter, probe, SEC_ORDINARY, &right, &list);
    keep_simplest_kind(&list);
    if (list.count > 1) drop_by_other_values(fitter, probe, SEC_TINY, &right, &list);
    if (list.count == 0 || kind_of(&list.formula[0]) == COMMON_FACTOR) return false;

    if (list.count == 1)
        report_formula(fitter, &list.formula[0], finding);
    else
        report_rivals(fitter, &list, finding);
    return true;
}

bool sec_find_formula(sec_probe *probe, sec_finding *finding) {
    const sec_case_run *run = probe->run;
    if (!run->test_case->explains || !sec_subject_has_built_in_reference(run->subject)) return false;

    const sec_mistaken_op *op = sec_mistakes_of(run->subject->wide_reference->op);
    if (!op || (probe->wrong->operand->role == SEC_DIN && !op->backward)) return false;

    /* Without the memory for this, the finding keeps the diagnosis that it has. */
    sec_formula_fitter fitter;
    const bool is_open = sec_formula_fitter_open(&fitter, run, probe->wrong, op) == 0;
    const bool has_found = is_open && find_formula(&fitter, probe, op->mistakes, finding);
    sec_formula_fitter_close(&fitter);
    return has_found;
}
