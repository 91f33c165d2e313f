/* The kernel has already failed, so the numbers in this file shape only its diagnosis. */
#include "verify/fit_precision.h"

#include "core/text.h"

#include <math.h>

enum { AFFORDABLE_ELEMENTS = 50000 };

/* A larger relative error is no matter of precision. */
static const double LARGEST_ERROR = 0.15;

/* Arithmetic in a type gives a relative error between these multiples of its eps. */
static const double LEAST_ROUNDINGS = 1. / 16;
static const double MOST_ROUNDINGS = 4;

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
        search->runner->run(search->runner->context, &test_case, &search->latest);
        if (search->latest.verdict != SEC_PASS) return false;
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

/* A type is named only for an error that is known to be rounding noise, and that has the size of that type's. */
static bool find_declaration(precision_search *search, bool is_noise, double error, sec_declared_precision *found) {
    for (const sec_declared_precision *type = sec_declarable_types; is_noise && sec_is_declared(type); type++) {
        const double roundings = error / type->arithmetic.eps;
        *found = *type;
        if (roundings >= LEAST_ROUNDINGS && roundings <= MOST_ROUNDINGS && fits(search, *found)) return true;
    }

    /* The worst element may be several times as wrong as the whole tensor. */
    const double margins[] = {1.25, 5};
    for (int m = 0; m < SEC_COUNT(margins) && margins[m] * error < LARGEST_ERROR; m++) {
        *found = sec_declared_accuracy(rounded_up(margins[m] * error));
        if (fits(search, *found)) return true;
    }
    return false;
}

void sec_fit_precision(const sec_subject *subject, const sec_case *cases, int64_t count, const sec_runner *runner,
                       sec_kernel_result *result) {
    sec_finding *finding = &result->finding;
    const bool has_no_pattern = finding->diagnosis == SEC_PRECISION || finding->diagnosis == SEC_UNKNOWN;
    double error = finding->relative_error;
    if (!finding->is_wrong_value || !has_no_pattern || !(error > 0 && error < LARGEST_ERROR)) return;

    precision_search search = {.runner = runner, .cases = {result->failed}, .count = 1};
    const sec_case *larger = larger_case(&subject->signature, cases, count, &result->failed);
    if (larger) {
        search.cases[search.count] = *larger;
        search.count++;

        runner->run(runner->context, larger, &search.latest);
        if (search.latest.finding.relative_error > 0) error = search.latest.finding.relative_error;
    }

    sec_declared_precision found;
    if (!find_declaration(&search, finding->diagnosis == SEC_PRECISION, error, &found)) return;
    SEC_APPEND(finding->why, "%sif that is by design, declare the precision \"%s\"", *finding->why ? "; " : "",
               found.name);
}
