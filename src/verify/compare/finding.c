#include "verify/compare/finding.h"

#include "core/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

const char *sec_diagnosis_name(sec_diagnosis diagnosis) {
    static const char *const names[] = {
        "unknown",        "precision",        "zero",         "sign",      "scale",     "tail",      "timestep",
        "shifted",        "transposed",       "accumulation", "gate",      "nonfinite", "unwritten", "overrun",
        "input-modified", "nondeterministic", "stride",       "alignment", "padding",   "error",     "crash",
        "timeout"};
    _Static_assert(SEC_COUNT(names) == SEC_TIMEOUT + 1, "one name for each diagnosis");
    return names[diagnosis];
}

int sec_found(sec_finding *finding, sec_diagnosis diagnosis, int tensor, bool gradient, const char *what, ...) {
    *finding = (sec_finding){.diagnosis = diagnosis, .tensor = tensor, .gradient = gradient, .rank = -1};
    va_list args;
    va_start(args, what);
    vsnprintf(finding->what, sizeof finding->what, what, args);
    va_end(args);
    return SEC_FOUND;
}

void sec_finding_at(sec_finding *finding, const secant_tensor *tensor, int64_t position) {
    finding->rank = tensor->rank;
    sec_unravel(position, tensor->shape, tensor->rank, finding->index);
}

void sec_finding_values(sec_finding *finding, double got, double expected, double bound) {
    finding->has_values = true;
    finding->got = got;
    finding->expected = expected;
    finding->bound = bound;
}

void sec_finding_why(sec_finding *finding, sec_diagnosis diagnosis, int weight, const char *why, ...) {
    finding->diagnosis = diagnosis;
    finding->weight = weight;
    va_list args;
    va_start(args, why);
    vsnprintf(finding->why, sizeof finding->why, why, args);
    va_end(args);
}

bool sec_finding_outranks(const sec_finding *a, const sec_finding *b) {
    return a->weight != b->weight ? a->weight > b->weight : a->diagnosis > b->diagnosis;
}

/* Enough digits to show where two values part. */
static int digits_for(double a, double b) {
    double closeness = fabs(a) / fabs(a - b);
    return isfinite(closeness) && closeness > 100 ? SEC_MIN(17, 3 + (int)log10(closeness)) : 4;
}

void sec_finding_describe(const sec_finding *finding, char *text, size_t size) {
    sec_append(text, size, "%s", finding->what);
    if (finding->rank >= 0) {
        sec_append(text, size, finding->by_value ? "\nworst at " : "\nfirst at ");
        sec_append_list(text, size, finding->index, finding->rank);
    }
    if (finding->rank >= 0 && finding->has_values) {
        int digits = digits_for(finding->got, finding->expected);
        sec_append(text, size, ": got %.*g, expected %.*g", digits, finding->got + 0.0, digits,
                   finding->expected + 0.0);
        if (finding->bound > 0) sec_append(text, size, " +- %.1g", finding->bound);
    }
    sec_append(text, size, "\nlooks like: %s%s%s", sec_diagnosis_name(finding->diagnosis), *finding->why ? ": " : "",
               finding->why);
}
