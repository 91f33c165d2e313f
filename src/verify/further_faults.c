#include "verify/further_faults.h"

#include "verify/case/case_list.h"
#include "verify/fit_precision.h"
#include "verify/shrink.h"

#include <stdlib.h>

/* A fault that cannot be excused, such as a crash, ends the search once it has come back so often. */
enum { MOST_REPEATS = 8 };

/* An error is slight if it is below this relative size, or within so many bounds. */
static const double SLIGHT_ERROR = 0.01;
static const double SLIGHT_BOUNDS = 8;

/* A stress may hide a fault on ordinary values in the same place, so the two are kept apart. */
typedef enum { ON_ORDINARY_VALUES, UNDER_STRESS, CIRCUMSTANCES } circumstance;

typedef struct {
    sec_excuses excused;
    bool has_failed_call;
    bool has_failed_layout;
    int repeats;
} known_faults;

typedef struct {
    sec_case_sequence *sequence;
    known_faults known[CIRCUMSTANCES]; /* one on ordinary values is known under stress too */
    bool has_ordinary_fault;
    sec_kernel_result *result;

    sec_case_result case_result;
    sec_kernel_result latest;
} fault_search;

static circumstance circumstance_of(const fault_search *search, const sec_case *test_case) {
    return test_case->values == search->sequence->constraints->values ? ON_ORDINARY_VALUES : UNDER_STRESS;
}

/* Returns the flag that records a fault of this kind. One output stands for the forward pass. */
static bool *flag_for(known_faults *known, const sec_signature *signature, const sec_finding *finding) {
    switch (finding->diagnosis) {
    case SEC_STRIDE:
    case SEC_ALIGNMENT: return &known->has_failed_layout;
    case SEC_OVERRUN:
    case SEC_INPUT_MODIFIED: return &known->excused.stray_writes;
    case SEC_ALIASING: return &known->excused.aliasing;
    default: break;
    }

    if (finding->tensor == SEC_NO_TENSOR) return &known->has_failed_call;
    const bool is_input_gradient = finding->is_gradient && finding->tensor < signature->inputs;
    return &known->excused.result[is_input_gradient ? finding->tensor : signature->inputs];
}

static bool are_in_same_place(const sec_signature *signature, const sec_finding *a, const sec_finding *b) {
    known_faults none = {0};
    *flag_for(&none, signature, a) = true;
    return *flag_for(&none, signature, b);
}

static bool is_known(fault_search *search, const sec_kernel_result *fault) {
    known_faults *known = &search->known[circumstance_of(search, &fault->failed)];
    return *flag_for(known, &search->sequence->subject->signature, &fault->finding);
}

/* A case under stress may fail for its shape or its attributes. If it fails in the same place on ordinary values too,
 * that failure takes its place, so that one fault is not listed twice. Returns whether it did. */
static bool try_without_stress(fault_search *search, sec_kernel_result *fault) {
    const sec_case_sequence *sequence = search->sequence;
    const sec_signature *signature = &sequence->subject->signature;
    if (circumstance_of(search, &fault->failed) == ON_ORDINARY_VALUES) return false;

    known_faults *known = &search->known[ON_ORDINARY_VALUES];
    sec_case ordinary = fault->failed;
    ordinary.values = sequence->constraints->values;
    ordinary.excused = known->excused;
    ordinary.is_advisory = false;

    sec_case_result *case_result = &search->case_result;
    sequence->runner->run(sequence->runner->context, &ordinary, case_result);
    if (case_result->verdict != SEC_FINDING) return false;
    if (!are_in_same_place(signature, &case_result->finding, &fault->finding)) return false;

    fault->finding = case_result->finding;
    fault->failed = ordinary;
    fault->smallest = ordinary;
    return true;
}

static void excuse(fault_search *search, const sec_kernel_result *fault) {
    const sec_signature *signature = &search->sequence->subject->signature;
    const circumstance first = circumstance_of(search, &fault->failed);

    for (circumstance c = first; c < CIRCUMSTANCES; c++) {
        bool *excused = search->known[c].excused.result;
        *flag_for(&search->known[c], signature, &fault->finding) = true;
        for (int o = 1; o < signature->outputs; o++) excused[signature->inputs + o] = excused[signature->inputs];
    }
}

/* Faults on ordinary values come before the others, and otherwise they stay in the order in which they were found. */
static void list_fault(fault_search *search, const sec_kernel_result *fault) {
    sec_kernel_result *result = search->result;
    sec_further_fault listed = {.finding = fault->finding, .smallest = fault->smallest};
    int place = result->further_count;

    if (circumstance_of(search, &fault->failed) == ON_ORDINARY_VALUES) {
        while (place > 0 && circumstance_of(search, &result->further[place - 1].smallest) == UNDER_STRESS) place--;

        if (!search->has_ordinary_fault) {
            listed = (sec_further_fault){.finding = result->finding, .smallest = result->smallest};
            result->finding = fault->finding;
            result->failed = fault->failed;
            result->smallest = fault->smallest;
            result->resolution = fault->resolution;
            result->worst_resolution = fault->worst_resolution;
            search->has_ordinary_fault = true;
        }
    }

    const size_t later_bytes = (size_t)(result->further_count - place) * sizeof listed;
    memmove(&result->further[place + 1], &result->further[place], later_bytes);
    result->further[place] = listed;
    result->further_count++;
}

/* A misplaced eps or a formula that cancels, which a stress has shown clearly, leaves slight errors on ordinary values
 * too. */
static bool is_trace_of_first(const fault_search *search, const sec_kernel_result *fault) {
    const sec_finding *first = &search->result->finding;
    const sec_finding *later = &fault->finding;
    if (search->has_ordinary_fault || circumstance_of(search, &fault->failed) == UNDER_STRESS) return false;
    if (!later->is_wrong_value || (first->diagnosis != SEC_FORMULA && first->diagnosis != SEC_PRECISION)) return false;

    if (later->diagnosis == SEC_FORMULA) return first->diagnosis == SEC_FORMULA && later->mistake == first->mistake;
    const bool is_near_bound = fabs(later->got - later->expected) < SLIGHT_BOUNDS * later->bound;
    const bool has_no_pattern = later->diagnosis <= SEC_PRECISION || later->confidence < SEC_CERTAIN;
    return has_no_pattern && (is_near_bound || later->relative_error < SLIGHT_ERROR);
}

/* Takes a fault under stress off the list, if it has the place and the diagnosis of a new one. */
static void drop_twin_of(fault_search *search, const sec_finding *finding) {
    sec_kernel_result *result = search->result;
    int kept = 0;
    for (int f = 0; f < result->further_count; f++) {
        const sec_finding *listed = &result->further[f].finding;
        if (listed->diagnosis == finding->diagnosis &&
            are_in_same_place(&search->sequence->subject->signature, listed, finding))
            continue;

        result->further[kept] = result->further[f];
        kept++;
    }
    result->further_count = kept;
}

/* The kernel has failed, so its author should not have to wait long. Only a fault on ordinary values is still worth the
 * large cases. */
static bool is_worth_running(const fault_search *search, const sec_case *test_case) {
    const circumstance kind = circumstance_of(search, test_case);
    const known_faults *known = &search->known[kind];
    if (known->repeats >= MOST_REPEATS || (known->has_failed_layout && test_case->layout != SEC_PACKED)) return false;
    if (test_case->is_advisory && search->has_ordinary_fault) return false;
    if (kind == ON_ORDINARY_VALUES && !search->has_ordinary_fault) return true;

    const sec_signature *signature = &search->sequence->subject->signature;
    const int64_t first_elements = sec_case_elements(signature, &search->sequence->cases[0]);
    const int64_t elements = sec_case_elements(signature, test_case);
    return elements <= SEC_MAX(first_elements, SEC_SMALL_CASE) && elements <= SEC_HUGE_CASE;
}

/* After a hang every call is suspect, and a race could be taken for any other fault. */
static bool ends_search(const sec_finding *finding) {
    return finding->diagnosis == SEC_TIMEOUT || finding->diagnosis == SEC_NONDETERMINISTIC;
}

typedef enum { NOTHING_NEW, NEW_FAULT, SEARCH_IS_OVER } search_step;

static search_step try_case(fault_search *search, int64_t c) {
    sec_case_sequence *sequence = search->sequence;
    sec_case test_case = sequence->cases[c];
    known_faults *known = &search->known[circumstance_of(search, &test_case)];
    test_case.excused = known->excused;

    sec_case_result *case_result = &search->case_result;
    if (!is_worth_running(search, &test_case)) return NOTHING_NEW;
    if (!sec_run_in_sequence(sequence, &test_case, (double)c / (double)sequence->count, case_result))
        return NOTHING_NEW;
    if (case_result->verdict == SEC_ERROR) return SEARCH_IS_OVER;
    if (case_result->verdict != SEC_FINDING) return NOTHING_NEW;

    /* The study may well give the fault another name, or find it in another gradient. */
    sec_kernel_result *fault = &search->latest;
    sec_reach_verdict(sequence->subject, &test_case, case_result, 1, fault);
    if (!is_known(search, fault)) {
        try_without_stress(search, fault);
        sec_study_failure(sequence, fault);
    }
    if (is_known(search, fault)) {
        known->repeats++;
        return NOTHING_NEW;
    }

    if (!is_trace_of_first(search, fault)) {
        drop_twin_of(search, &fault->finding);
        list_fault(search, fault);
    }
    excuse(search, fault);

    const bool is_full = search->result->further_count == SEC_MOST_FURTHER_FAULTS;
    return is_full || ends_search(&fault->finding) ? SEARCH_IS_OVER : NEW_FAULT;
}

void sec_study_failure(const sec_case_sequence *sequence, sec_kernel_result *result) {
    result->failed.needs_independent_rows = false;
    result->smallest.needs_independent_rows = false;

    if (!sequence->are_results_given) sec_shrink(sequence->subject, sequence->constraints, sequence->runner, result);
    sec_fit_precision(sequence->subject, sequence->cases, sequence->count, sequence->runner, result);
}

/* A case that has shown a fault is run again, since it may have another. */
void sec_find_further_faults(sec_case_sequence *sequence, int64_t first, sec_kernel_result *result) {
    fault_search *search = calloc(1, sizeof *search);
    if (!search) return;
    search->sequence = sequence;
    search->result = result;
    if (!ends_search(&result->finding) && try_without_stress(search, result)) sec_study_failure(sequence, result);
    excuse(search, result);
    search->has_ordinary_fault = circumstance_of(search, &result->failed) == ON_ORDINARY_VALUES;

    search_step step = ends_search(&result->finding) ? SEARCH_IS_OVER : NEW_FAULT;
    for (int64_t c = first; c < sequence->count && step != SEARCH_IS_OVER;) {
        step = try_case(search, c);
        if (step == NOTHING_NEW) c++;
    }
    free(search);
}
