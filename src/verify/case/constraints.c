#include "verify/case/constraints.h"

#include "core/option.h"
#include "core/text.h"

#include <inttypes.h>

/* Spaces also separate pairs, so that a shape can be pasted from a report. */
#define SPACES " \t\r\n"
#define SEPARATORS ",;" SPACES

typedef struct {
    char name[SEC_NAME_SIZE];
    char value[64];
} assignment;

typedef int (*assign_function)(const sec_signature *signature, sec_constraints *constraints, const assignment *pair);

static int no_such_dimension(const sec_signature *signature, const char *name) {
    char known[256] = "";
    for (int d = 0; d < signature->dims; d++) SEC_APPEND(known, "%s%s", d ? ", " : "", signature->dim[d].name);
    return SEC_STATUS(SEC_UNSUPPORTED, "the signature has no dimension %s; it has %s", name, *known ? known : "none");
}

static int assign_dimension(const sec_signature *signature, sec_constraints *constraints, const assignment *pair) {
    int64_t size;
    if (!sec_parse_integer(pair->value, &size) || size < 1)
        return SEC_FAIL("%s must be a whole number from 1 up, not '%s'", pair->name, pair->value);

    const int d = sec_find_dim(signature, pair->name);
    if (d < 0) return no_such_dimension(signature, pair->name);
    if (constraints->dim[d] && constraints->dim[d] != size)
        return SEC_FAIL("%s is %" PRId64 " already, so it cannot be %" PRId64, pair->name, constraints->dim[d], size);

    constraints->dim[d] = size;
    return 0;
}

static int assign_attribute(const sec_signature *signature, sec_constraints *constraints, const assignment *pair) {
    double number;
    if (!sec_parse_truth(pair->value, &number))
        return SEC_FAIL("%s must be a number, not '%s'", pair->name, pair->value);

    const int a = sec_find_attribute(signature, pair->name);
    if (a < 0) return SEC_STATUS(SEC_UNSUPPORTED, "the signature has no attribute %s", pair->name);

    constraints->has_attribute[a] = true;
    constraints->attribute[a] = number;
    return 0;
}

static const char *skip(const char *text, const char *characters) {
    return text + strspn(text, characters);
}

/* Reads NAME=VALUE from the start of a text. Returns what follows it, or NULL if it is not there. */
static const char *read_assignment(const char *text, assignment *pair) {
    const size_t name_length = strcspn(text, "=" SEPARATORS);
    const char *equals = skip(text + name_length, SPACES);
    if (name_length == 0 || *equals != '=') return NULL;

    const char *value = skip(equals + 1, SPACES);
    const size_t value_length = strcspn(value, SEPARATORS);
    SEC_PRINT(pair->name, "%.*s", (int)name_length, text);
    SEC_PRINT(pair->value, "%.*s", (int)value_length, value);
    return value + value_length;
}

static int assign_each(const sec_signature *signature, sec_constraints *constraints, const char *text,
                       assign_function assign) {
    if (!text) return 0;

    for (const char *rest = skip(text, SEPARATORS); *rest; rest = skip(rest, SEPARATORS)) {
        assignment pair;
        rest = read_assignment(rest, &pair);
        if (!rest) return SEC_FAIL("expected NAME=VALUE,NAME=VALUE, not '%s'", text);
        SEC_TRY(assign(signature, constraints, &pair));
    }
    return 0;
}

int sec_constrain_shape(const sec_signature *signature, sec_constraints *constraints, const char *text) {
    const int status = assign_each(signature, constraints, text, assign_dimension);
    if (status) sec_set_message("bad shape: %s", sec_message());
    return status;
}

int sec_constrain_example(const sec_signature *signature, sec_constraints *constraints, const char *text) {
    sec_constraints of_example = {0};
    SEC_TRY(sec_constrain_shape(signature, &of_example, text));

    for (int d = 0; d < signature->dims && text; d++)
        if (!of_example.dim[d]) return SEC_FAIL("the example gives no size for %s", signature->dim[d].name);
    memcpy(constraints->example_dim, of_example.dim, sizeof constraints->example_dim);
    return 0;
}

int sec_constrain_attributes(const sec_signature *signature, sec_constraints *constraints, const char *text) {
    const int status = assign_each(signature, constraints, text, assign_attribute);
    if (status) sec_set_message("bad attributes: %s", sec_message());
    return status;
}

/* Reads one kind from a list. It is an exclusion if it starts with "-", "!" or "no-". */
static int parse_listed_kind(const char *word, int *kind, bool *is_exclusion) {
    static const sec_option option = {.name = "values", .kind = SEC_CHOICE, .choices = sec_value_names};
    const size_t prefix =
        strncmp(word, "no-", strlen("no-")) == 0 ? strlen("no-") : (size_t)(*word == '-' || *word == '!');

    *is_exclusion = prefix > 0;
    return sec_option_set(&option, kind, word + prefix, NULL);
}

static int count_kinds(sec_constraints *constraints) {
    int kinds = 0;
    for (int kind = SEC_VALUE_KINDS - 1; kind >= 0; kind--) {
        if (constraints->is_excluded[kind]) continue;
        constraints->values = (sec_value_kind)kind;
        kinds++;
    }

    constraints->has_values = kinds == 1;
    return kinds > 0 ? 0 : SEC_FAIL("the list of values leaves no kind to try");
}

int sec_constrain_values(sec_constraints *constraints, const char *text) {
    if (!text) return 0;

    bool is_included[SEC_VALUE_KINDS] = {false};
    bool has_inclusion = false;
    const char *rest = skip(text, SEPARATORS);
    do {
        const size_t length = strcspn(rest, SEPARATORS);
        char word[SEC_NAME_SIZE];
        SEC_PRINT(word, "%.*s", (int)length, rest);
        rest = skip(rest + length, SEPARATORS);

        int kind;
        bool is_exclusion;
        SEC_TRY(parse_listed_kind(word, &kind, &is_exclusion));
        (is_exclusion ? constraints->is_excluded : is_included)[kind] = true;
        if (!is_exclusion) has_inclusion = true;
    } while (*rest);

    for (int kind = 0; kind < SEC_VALUE_KINDS; kind++)
        if (has_inclusion && !is_included[kind]) constraints->is_excluded[kind] = true;
    return count_kinds(constraints);
}

void sec_apply_fixed_attributes(const sec_signature *signature, const sec_constraints *constraints,
                                sec_case *test_case) {
    for (int a = 0; a < signature->attributes; a++)
        if (constraints->has_attribute[a]) test_case->attribute[a] = constraints->attribute[a];
}
