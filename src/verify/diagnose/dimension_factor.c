#include "verify/diagnose/dimension_factor.h"

#include "core/text.h"

/* However uncertain a factor is, it must lie this close to a formula, relatively. */
static const double WIDEST_MATCH = 0.03;

static bool matches(const sec_factor *factor, double formula) {
    return sec_agree(fabs(factor->value), formula, fmin(factor->uncertainty, WIDEST_MATCH * formula));
}

/* Returns whether a factor is a usual formula of a size n, and if so writes that formula with `name` for n. */
static bool find_formula(const sec_factor *factor, double n, const char *name, char *text, size_t size) {
    /* At 1 and 2 too many of the formulas coincide. */
    if (n <= 2) return false;

    if (matches(factor, n))
        sec_append(text, size, "%s", name);
    else if (matches(factor, 1 / n))
        sec_append(text, size, "1/%s", name);
    else if (matches(factor, sqrt(n)))
        sec_append(text, size, "sqrt %s", name);
    else if (matches(factor, 1 / sqrt(n)))
        sec_append(text, size, "1/sqrt %s", name);
    else if (matches(factor, (n - 1) / n))
        sec_append(text, size, "(%s-1)/%s", name, name);
    else if (matches(factor, n / (n - 1)))
        sec_append(text, size, "%s/(%s-1)", name, name);
    else
        return false;
    return true;
}

static bool find_formula_of_dims(const sec_signature *signature, const int64_t *dims, const sec_factor *factor,
                                 char *text, size_t size) {
    for (int d = 0; d < signature->dims; d++) {
        const char *name = signature->dim[d].name;
        if (find_formula(factor, (double)dims[d], name, text, size)) return true;

        for (int other = d + 1; other < signature->dims; other++) {
            char product[2 * SEC_NAME_SIZE + 4];
            SEC_PRINT(product, "(%s*%s)", name, signature->dim[other].name);
            if (find_formula(factor, (double)dims[d] * (double)dims[other], product, text, size)) return true;
        }
    }
    return false;
}

void sec_relate_factor_to_dims(const sec_signature *signature, const int64_t *dims, const sec_factor *factor,
                               sec_finding *finding) {
    char formula[SEC_FINDING_TEXT_SIZE] = "";
    if (!find_formula_of_dims(signature, dims, factor, formula, sizeof formula)) return;

    if (finding->diagnosis == SEC_UNKNOWN)
        sec_finding_why(finding, SEC_SCALE, SEC_POSSIBLE, "it is %.6g times what it should be", factor->value);
    SEC_APPEND(finding->why, ", which is %s%s", factor->value < 0 ? "minus " : "", formula);
}
