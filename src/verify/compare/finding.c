#include "verify/compare/finding.h"

#include "core/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { USUAL_DIGITS = 4, MOST_DIGITS = 17 };

static const char *const diagnosis_names[SEC_DIAGNOSES] = {
    [SEC_UNKNOWN] = "unknown",
    [SEC_PRECISION] = "precision",
    [SEC_ZERO] = "zero",
    [SEC_SIGN] = "sign",
    [SEC_SCALE] = "scale",
    [SEC_TAIL] = "tail",
    [SEC_TIMESTEP] = "timestep",
    [SEC_SHIFTED] = "shifted",
    [SEC_TRANSPOSED] = "transposed",
    [SEC_ACCUMULATION] = "accumulation",
    [SEC_GATE] = "gate",
    [SEC_FORMULA] = "formula",
    [SEC_NONFINITE] = "nonfinite",
    [SEC_UNWRITTEN] = "unwritten",
    [SEC_OVERRUN] = "overrun",
    [SEC_INPUT_MODIFIED] = "input-modified",
    [SEC_NONDETERMINISTIC] = "nondeterministic",
    [SEC_STRIDE] = "stride",
    [SEC_ALIGNMENT] = "alignment",
    [SEC_PADDING] = "padding",
    [SEC_ALIASING] = "aliasing",
    [SEC_RANGE] = "range",
    [SEC_STALE] = "stale",
    [SEC_RACE] = "race",
    [SEC_BARRIER] = "barrier",
    [SEC_LANE_MASK] = "mask",
    [SEC_ERROR_CODE] = "error",
    [SEC_CRASH] = "crash",
    [SEC_TIMEOUT] = "timeout",
};

const char *sec_diagnosis_name(sec_diagnosis diagnosis) {
    return diagnosis_names[diagnosis];
}

sec_diagnosis sec_diagnosis_named(const char *name) {
    for (sec_diagnosis diagnosis = 0; diagnosis < SEC_DIAGNOSES; diagnosis++)
        if (strcmp(name, diagnosis_names[diagnosis]) == 0) return diagnosis;
    return SEC_ERROR_CODE;
}

int sec_found(sec_finding *finding, sec_diagnosis diagnosis, int tensor, bool is_gradient, const char *what, ...) {
    *finding = (sec_finding){.diagnosis = diagnosis, .tensor = tensor, .is_gradient = is_gradient};

    va_list args;
    va_start(args, what);
    vsnprintf(finding->what, sizeof finding->what, what, args);
    va_end(args);
    return SEC_FOUND;
}

void sec_finding_at(sec_finding *finding, const secant_tensor *tensor, int64_t position) {
    finding->has_index = true;
    finding->rank = tensor->rank;
    sec_unravel(position, tensor->shape, tensor->rank, finding->index);
}

void sec_finding_values(sec_finding *finding, double got, double expected, double bound) {
    finding->has_values = true;
    finding->got = got;
    finding->expected = expected;
    finding->bound = bound;
}

void sec_finding_why(sec_finding *finding, sec_diagnosis diagnosis, sec_confidence confidence, const char *why, ...) {
    finding->diagnosis = diagnosis;
    finding->confidence = confidence;

    va_list args;
    va_start(args, why);
    vsnprintf(finding->why, sizeof finding->why, why, args);
    va_end(args);
}

void sec_finding_forget_diagnosis(sec_finding *finding) {
    finding->diagnosis = SEC_UNKNOWN;
    finding->confidence = SEC_NO_PATTERN;
    finding->why[0] = '\0';
}

bool sec_finding_outranks(const sec_finding *finding, const sec_finding *other) {
    if (finding->confidence != other->confidence) return finding->confidence > other->confidence;
    return finding->diagnosis > other->diagnosis;
}

/* Returns how many significant digits to print, so that about three of them differ between two values. */
static int digits_to_tell_apart(double a, double b) {
    const double closeness = fabs(a) / fabs(a - b);
    if (!isfinite(closeness) || closeness <= 100) return USUAL_DIGITS;

    const int shared_digits = (int)log10(closeness);
    return SEC_MIN(shared_digits + 3, MOST_DIGITS);
}

static void append_location(const sec_finding *finding, char *text, size_t size) {
    const bool is_worst = finding->is_at_worst_tie || (finding->is_wrong_value && !finding->is_integer);
    sec_append(text, size, "%s at ", is_worst ? "worst" : "first");
    sec_append_list(text, size, finding->index, finding->rank);
    if (!finding->has_values) return;

    /* Adding zero turns -0 into 0. */
    const int digits = finding->is_integer ? MOST_DIGITS : digits_to_tell_apart(finding->got, finding->expected);
    sec_append(text, size, ": got %.*g, expected %.*g", digits, finding->got + 0.0, digits, finding->expected + 0.0);
    if (finding->bound > 0 && !finding->is_integer) sec_append(text, size, " +- %.1g", finding->bound);
}

void sec_finding_details(const sec_finding *finding, char *text, size_t size) {
    if (finding->has_index) {
        append_location(finding, text, size);
        sec_append(text, size, "\n");
    }

    sec_append(text, size, "looks like: %s", sec_diagnosis_name(finding->diagnosis));
    if (*finding->why) sec_append(text, size, ": %s", finding->why);
}

void sec_finding_describe(const sec_finding *finding, char *text, size_t size) {
    sec_append(text, size, "%s\n", finding->what);
    sec_finding_details(finding, text, size);
}
