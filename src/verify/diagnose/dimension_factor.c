#include "verify/diagnose/dimension_factor.h"

#include "core/text.h"

/* However uncertain a factor is, it must lie this close to a formula, relatively. */
static const double WIDEST_MATCH = 0.03;

/* Two factors are the same if they differ by this fraction of their distance from 1. */
static const double SAME_FACTOR = 0.05;

static const char RELATION_WORDS[] = ", which at this shape is ";

/* More formulas than this that all fit say nothing. */
enum { MOST_FORMULAS = 3 };

typedef struct {
    const sec_factor *factor;
    int count;
    char text[SEC_RELATION_SIZE];
} formula_list;

/* Lists the formula `before` `name` `after` if its value is the factor's. */
static void try_formula(formula_list *list, double value, const char *before, const char *name, const char *after) {
    const sec_factor *factor = list->factor;
    if (!sec_agree(fabs(factor->value), value, fmin(factor->uncertainty, WIDEST_MATCH * value))) return;

    SEC_APPEND(list->text, "%s%s%s%s%s", list->count ? " or " : "", factor->value < 0 ? "minus " : "", before, name,
               after);
    list->count++;
}

/* Tries the usual formulas of a size n. */
static void try_size(formula_list *list, double n, const char *name) {
    /* At 1 and 2 too many of the formulas coincide. */
    if (n <= 2) return;

    char over_size[2 * SEC_NAME_SIZE + 16];
    char over_one_less[2 * SEC_NAME_SIZE + 16];
    SEC_PRINT(over_size, "-1)/%s", name);
    SEC_PRINT(over_one_less, "/(%s-1)", name);

    try_formula(list, n, "", name, "");
    try_formula(list, 1 / n, "1/", name, "");
    try_formula(list, sqrt(n), "sqrt ", name, "");
    try_formula(list, 1 / sqrt(n), "1/sqrt ", name, "");
    try_formula(list, (n - 1) / n, "(", name, over_size);
    try_formula(list, n / (n - 1), "", name, over_one_less);
}

void sec_relate_factor_to_dims(const sec_signature *signature, const int64_t *dims, const sec_factor *factor,
                               sec_finding *finding) {
    finding->factor = factor->value;

    formula_list list = {.factor = factor};
    for (int d = 0; d < signature->dims; d++) {
        const char *name = signature->dim[d].name;
        try_size(&list, (double)dims[d], name);

        for (int other = d + 1; other < signature->dims; other++) {
            char product[2 * SEC_NAME_SIZE + 4];
            SEC_PRINT(product, "(%s*%s)", name, signature->dim[other].name);
            if (dims[d] > 1 && dims[other] > 1) try_size(&list, (double)dims[d] * (double)dims[other], product);
        }
    }
    if (list.count == 0 || list.count > MOST_FORMULAS) return;

    if (finding->diagnosis == SEC_UNKNOWN)
        sec_finding_why(finding, SEC_SCALE, SEC_POSSIBLE, "it is %.6g times what it should be", factor->value);
    SEC_PRINT(finding->relation, "%s", list.text);
    SEC_APPEND(finding->why, "%s%s", RELATION_WORDS, list.text);
}

static void forget_relation(sec_finding *finding) {
    char *words = strstr(finding->why, RELATION_WORDS);
    if (words) *words = '\0';
    finding->relation[0] = '\0';
}

void sec_compare_relations(sec_finding *a, sec_finding *b) {
    const bool have_same_factor = a->factor != 0 && sec_agree(a->factor, b->factor, SAME_FACTOR * fabs(a->factor - 1));
    if (!have_same_factor || strcmp(a->relation, b->relation) == 0) return;

    forget_relation(a);
    forget_relation(b);
}
