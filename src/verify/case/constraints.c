/* Shapes and attributes as users write them, read against a signature. */
#include "core/text.h"
#include "verify/case/sweep.h"

#include <inttypes.h>

typedef int (*setter)(const sec_signature *signature, sec_plan *plan, const char *name, const char *value);

static int set_dim(const sec_signature *signature, sec_plan *plan, const char *name, const char *value) {
    const int d = sec_find_dim(signature, name);
    char known[256] = "";
    int64_t size;
    if (!sec_parse_integer(value, &size) || size < 1)
        return SEC_FAIL("%s must be a whole number from 1 up, not '%s'", name, value);
    for (int e = 0; e < signature->dims; e++) SEC_APPEND(known, "%s%s", e ? ", " : "", signature->dim[e].name);
    if (d < 0)
        return SEC_STATUS(SEC_UNSUPPORTED, "the signature has no dimension %s; it has %s", name,
                          *known ? known : "none");
    if (plan->dim[d] && plan->dim[d] != size)
        return SEC_FAIL("%s is %" PRId64 " already, so it cannot be %" PRId64, name, plan->dim[d], size);
    plan->dim[d] = size;
    return 0;
}

static int set_attribute(const sec_signature *signature, sec_plan *plan, const char *name, const char *value) {
    const int a = sec_find_attribute(signature, name);
    double number;
    if (!sec_parse_truth(value, &number)) return SEC_FAIL("%s must be a number, not '%s'", name, value);
    if (a < 0) return SEC_STATUS(SEC_UNSUPPORTED, "the signature has no attribute %s", name);
    plan->has_attribute[a] = true;
    plan->attribute[a] = number;
    return 0;
}

/* Pairs are parted by commas, semicolons or spaces, so that a shape can be pasted from a report. */
static int each_pair(const sec_signature *signature, sec_plan *plan, const char *text, setter set) {
    static const char space[] = " \t\r\n", separators[] = ",; \t\r\n";
    for (const char *at = text; at && *(at += strspn(at, separators));) {
        char name[SEC_NAME_SIZE], value[64];
        const size_t length = strcspn(at, "=,; \t\r\n");
        SEC_PRINT(name, "%.*s", (int)length, at);
        at += length + strspn(at + length, space);
        if (*at++ != '=' || !length) return SEC_FAIL("expected NAME=VALUE,NAME=VALUE, not '%s'", text);
        at += strspn(at, space);
        SEC_PRINT(value, "%.*s", (int)strcspn(at, separators), at);
        at += strcspn(at, separators);
        SEC_TRY(set(signature, plan, name, value));
    }
    return 0;
}

int sec_plan_shape(const sec_signature *signature, sec_plan *plan, const char *text) {
    const int status = each_pair(signature, plan, text, set_dim);
    return status ? SEC_STATUS(status, "bad shape: %s", sec_message()) : 0;
}

int sec_plan_attributes(const sec_signature *signature, sec_plan *plan, const char *text) {
    const int status = each_pair(signature, plan, text, set_attribute);
    return status ? SEC_STATUS(status, "bad attributes: %s", sec_message()) : 0;
}
