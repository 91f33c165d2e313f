/* The kernel has already failed, so the numbers in this file shape only its diagnosis. */
#include "verify/fit_precision.h"

#include "core/text.h"

#include <math.h>

enum {
    AFFORDABLE_ELEMENTS = 50000,
    LEAST_ELEMENTS = 16 /* of the wrong tensor; any fault in fewer could pass for a lack of precision */
};

/* A larger relative error is no matter of precision. */
static const double LARGEST_ERROR = 0.15;

/* No table or iteration is this coarse by design, so a declaration would only hide a fault. */
static const double COARSEST_ACCURACY = 0.01;

/* Arithmetic in a type gives a relative error between these multiples of its eps. */
static const double LEAST_ROUNDINGS = 1. / 16;
static const double MOST_ROUNDINGS = 4;

/* Errors of the right type use about a third of the bound. One that uses over this much passes only by luck. */
static const double MOST_OF_BOUND_FOR_TYPE = 0.6;

typedef struct {
    const sec_runner *runner;
    sec_case cases[2];
    int count;
    sec_case_result latest;
} precision_search;

/* A few elements show the size of an error poorly, so a larger case than the one that failed is wanted. */
static const sec_case *larger_case(const sec_signature *signature, const sec_case *cases, int64_t count,
                                   const sec_case *failed) {
    const sec_case *largest = NULL;
    int64_t most_elements = sec_case_elements(signature, failed);
    for (int64_t c = 0; c < count; c++) {
        const int64_t elements = sec_case_elements(signature, &cases[c]);
        const bool is_plain = cases[c].values == SEC_ORDINARY && cases[c].layout == SEC_PACKED;
        if (!is_plain || elements <= most_elements || elements > AFFORDABLE_ELEMENTS) continue;

        largest = &cases[c];
        most_elements = elements;
    }
    return largest;
}

static bool fits(precision_search *search, sec_declared_precision declared) {
    for (int c = 0; c < search->count; c++) {
        sec_case test_case = search->cases[c];
        test_case.declared = declared;
        test_case.explains = false;
        search->runner->run(search->runner->context, &test_case, &search->latest);
        if (search->latest.verdict != SEC_PASS) return false;
        if (declared.accuracy == 0 && search->latest.bound_fraction > MOST_OF_BOUND_FOR_TYPE) return false;
    }
    return true;
}

/* Returns the least of 1, 2 and 5 times a power of ten that is at least a number. */
static double rounded_up(double number) {
    const double power = pow(10, floor(log10(number)));
    const double digits = number / power;
    if (digits <= 2) return 2 * power;
    return digits <= 5 ? 5 * power : 10 * power;
}

/* Gives the name of each type whose rounding is of the size of the error, and with which the kernel passes. Types with
 * the same bits differ only in their range, and cannot be told apart on most values. */
static void find_types(precision_search *search, double error, char *names, size_t size) {
    double found_eps = 0;
    for (const sec_declared_precision *type = sec_declarable_types; sec_is_declared(type); type++) {
        const double eps = type->arithmetic.eps;
        const bool has_that_size = error >= LEAST_ROUNDINGS * eps && error <= MOST_ROUNDINGS * eps;
        const bool is_coarser_than_found = found_eps > 0 && eps > found_eps;
        if (!has_that_size || is_coarser_than_found || !fits(search, *type)) continue;

        sec_append(names, size, "%s\"%s\"", *names ? " or " : "", type->name);
        found_eps = eps;
    }
}

/* The worst element may be several times as wrong as the whole tensor, so a second accuracy gets a turn. */
static void find_accuracy(precision_search *search, double error, char *name, size_t size) {
    const double margins[] = {1.25, 5};
    for (int m = 0; m < SEC_COUNT(margins) && margins[m] * error < COARSEST_ACCURACY; m++) {
        const sec_declared_precision accuracy = sec_declared_accuracy(rounded_up(margins[m] * error));
        if (!fits(search, accuracy)) continue;

        sec_append(name, size, "\"%s\"", accuracy.name);
        return;
    }
}

static int64_t elements_of(const sec_subject *subject, const sec_case *test_case, int tensor) {
    secant_tensor shape;
    if (sec_spec_tensor(&subject->signature.tensor[tensor], sec_case_sizes(test_case), subject->kernel.dtype, &shape))
        return 0;
    return secant_count(&shape);
}

void sec_fit_precision(const sec_subject *subject, const sec_case *cases, int64_t count, const sec_runner *runner,
                       sec_kernel_result *result) {
    sec_finding *finding = &result->finding;
    const bool has_no_pattern = finding->diagnosis == SEC_PRECISION || finding->diagnosis == SEC_UNKNOWN;
    double error = finding->relative_error;
    if (!finding->is_wrong_value || !has_no_pattern || !(error > 0 && error < LARGEST_ERROR)) return;

    /* Each try costs as much as a pass, which by finite differences is worth it only for rounding noise. */
    if (!sec_subject_has_reference(subject) && finding->diagnosis != SEC_PRECISION) return;

    const sec_case *larger = larger_case(&subject->signature, cases, count, &result->failed);
    if (elements_of(subject, larger ? larger : &result->failed, finding->tensor) < LEAST_ELEMENTS) return;

    precision_search search = {.runner = runner, .cases = {result->failed}, .count = 1};
    if (larger) {
        sec_case *second = &search.cases[search.count];
        *second = *larger;
        second->excused = result->failed.excused;
        search.count++;

        runner->run(runner->context, second, &search.latest);
        if (search.latest.finding.relative_error > 0) error = search.latest.finding.relative_error;
    }

    /* A type is named only for an error that has been shown to be rounding noise. */
    char names[64] = "";
    if (finding->diagnosis == SEC_PRECISION) find_types(&search, error, names, sizeof names);
    if (!*names) find_accuracy(&search, error, names, sizeof names);
    if (!*names) return;

    SEC_APPEND(finding->why, "%sif that is by design, declare the precision %s", *finding->why ? "; " : "", names);
}
