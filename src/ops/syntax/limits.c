#include "ops/syntax/limits.h"

#include "core/text.h"
#include "ops/syntax/arithmetic.h"

static const char NO_SIZE[] = "no size meets the limits";

static bool parse_comparator(sec_lexer *lexer, sec_comparator *comparator) {
    static const struct {
        const char *token;
        sec_comparator comparator;
    } longest_first[] = {
        {"<=", SEC_AT_MOST}, {">=", SEC_AT_LEAST}, {"==", SEC_EQUAL}, {"!=", SEC_UNEQUAL},
        {"<", SEC_LESS},     {">", SEC_GREATER},   {"=", SEC_EQUAL},
    };

    for (int k = 0; k < SEC_COUNT(longest_first); k++) {
        *comparator = longest_first[k].comparator;
        if (sec_lexer_accept(lexer, longest_first[k].token)) return true;
    }
    return false;
}

static bool is_remainder(const sec_extent *extent) {
    return extent->step[extent->steps - 1].operation == SEC_REMAINDER;
}

/* relation := extent [ COMPARATOR ("0" | extent) ]. A remainder that stands alone must be 0. An extent with no steps
 * is 0. */
static int parse_relation(sec_lexer *lexer, sec_signature *signature, sec_relation *relation) {
    const char *start = sec_lexer_place(lexer);
    *relation = (sec_relation){0};
    SEC_TRY(sec_parse_extent(lexer, signature, SEC_KNOWN_NAMES_ONLY, &relation->left));

    if (!parse_comparator(lexer, &relation->comparator)) {
        if (!is_remainder(&relation->left)) return sec_lexer_fail(lexer, "expected '%', '<=', '>=' or '='");
        relation->comparator = SEC_EQUAL;
    } else if (sec_lexer_peek(lexer) == '0' && strspn(lexer->cursor, "0123456789") == 1) {
        sec_lexer_accept(lexer, "0");
    } else {
        SEC_TRY(sec_parse_extent(lexer, signature, SEC_KNOWN_NAMES_ONLY, &relation->right));
    }

    SEC_PRINT(relation->text, "%.*s", (int)(lexer->cursor - start), start);
    return 0;
}

static bool is_number(const sec_extent *extent) {
    return extent->steps == extent->numbers;
}

/* Whether a relation compares one dimension with a number, as in "d<=1024". */
static bool bounds_one_dim(const sec_relation *relation) {
    const bool is_dim = relation->left.steps == 1 && relation->left.step[0].operation == SEC_PUSH_DIM;
    return is_dim && is_number(&relation->right) && relation->comparator != SEC_UNEQUAL;
}

/* Whether a relation is of the form "d%8". */
static bool is_multiple_of_number(const sec_relation *relation) {
    const sec_extent *left = &relation->left;
    if (left->steps != 3 || left->step[0].operation != SEC_PUSH_DIM || left->numbers != 1) return false;
    return is_remainder(left) && relation->comparator == SEC_EQUAL && relation->right.steps == 0;
}

static int require_multiple(const sec_lexer *lexer, sec_dim *dim, int64_t multiple) {
    int64_t divisor = dim->multiple;
    for (int64_t rest = multiple; rest > 0;) {
        const int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }

    const bool overflows = __builtin_mul_overflow(dim->multiple, multiple / divisor, &dim->multiple);
    return overflows || dim->multiple > INT64_MAX / 4 ? sec_lexer_fail(lexer, NO_SIZE) : 0;
}

static void require_bound(sec_dim *dim, sec_comparator comparator, int64_t number) {
    if (comparator <= SEC_EQUAL) dim->max = SEC_MIN(dim->max, comparator == SEC_LESS ? number - 1 : number);
    if (comparator >= SEC_EQUAL) dim->min = SEC_MAX(dim->min, comparator == SEC_GREATER ? number + 1 : number);
}

static void insert_in_order(sec_dim *dim, int64_t size) {
    int place = dim->listed;
    for (; place > 0 && dim->listed_size[place - 1] > size; place--)
        dim->listed_size[place] = dim->listed_size[place - 1];
    dim->listed_size[place] = size;
    dim->listed++;
}

/* further_sizes := "|" NUMBER { "|" NUMBER }, after DIMENSION "=" NUMBER */
static int parse_further_sizes(sec_lexer *lexer, sec_dim *dim, int64_t first_size) {
    if (dim->listed) return sec_lexer_fail(lexer, "a dimension has a second list of sizes");
    insert_in_order(dim, first_size);

    while (sec_lexer_accept(lexer, "|")) {
        if (dim->listed == SEC_MAX_LISTED_SIZES) return sec_lexer_fail(lexer, "more than 16 sizes");
        int64_t size;
        SEC_TRY(sec_lexer_whole_number(lexer, &size));
        insert_in_order(dim, size);
    }
    return 0;
}

/* Drops the listed sizes that the other limits rule out, and fails if no size is left. */
static int reconcile(const sec_lexer *lexer, sec_dim *dim) {
    if (dim->max / dim->multiple * dim->multiple < dim->min) return sec_lexer_fail(lexer, NO_SIZE);
    if (!dim->listed) return 0;

    int kept = 0;
    for (int k = 0; k < dim->listed; k++) {
        const int64_t size = dim->listed_size[k];
        dim->listed_size[kept] = size;
        if (size >= dim->min && size <= dim->max && size % dim->multiple == 0) kept++;
    }
    if (kept == 0) return sec_lexer_fail(lexer, NO_SIZE);

    dim->listed = kept;
    dim->min = dim->listed_size[0];
    dim->max = dim->listed_size[kept - 1];
    return 0;
}

static int limit_one_dim(sec_lexer *lexer, const sec_relation *relation, sec_dim *dim) {
    if (is_multiple_of_number(relation))
        SEC_TRY(require_multiple(lexer, dim, relation->left.number[0]));
    else if (relation->comparator == SEC_EQUAL && relation->right.steps > 0 && sec_lexer_peek(lexer) == '|')
        SEC_TRY(parse_further_sizes(lexer, dim, relation->right.number[0]));
    else
        require_bound(dim, relation->comparator, relation->right.number[0]);
    return reconcile(lexer, dim);
}

/* limit := relation [ further_sizes ] */
static int parse_limit(sec_lexer *lexer, sec_signature *signature) {
    sec_relation relation;
    SEC_TRY(parse_relation(lexer, signature, &relation));
    if (bounds_one_dim(&relation) || is_multiple_of_number(&relation))
        return limit_one_dim(lexer, &relation, &signature->dim[relation.left.step[0].position]);

    if (signature->relations == SEC_MAX_RELATIONS)
        return sec_lexer_fail(lexer, "more than 16 limits that relate sizes");
    signature->relation[signature->relations] = relation;
    signature->relations++;
    return 0;
}

/* limits := { limit "," } */
int sec_signature_limit(sec_signature *signature, const char *limits) {
    if (!limits) return 0;

    sec_lexer lexer = {.kind = "limits", .text = limits, .cursor = limits};
    while (sec_lexer_peek(&lexer)) {
        SEC_TRY(parse_limit(&lexer, signature));
        SEC_TRY(sec_lexer_separator(&lexer));
    }
    return 0;
}
