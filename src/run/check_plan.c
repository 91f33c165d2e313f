/* --shape and --attr, read against a signature. */
#include "core/text.h"
#include "run/check.h"

#include <inttypes.h>

typedef int (*setter)(const sec_isolate *, sec_plan *, const char *name, const char *value);

static int set_dim(const sec_isolate *isolate, sec_plan *plan, const char *name, const char *value) {
    const sec_signature *signature = &isolate->subject.signature;
    const int d = sec_find_dim(signature, name);
    char known[256] = "";
    int64_t size;
    if (!sec_parse_integer(value, &size) || size < 1) return SEC_FAIL("--shape: %s must be a whole number from 1 up, not '%s'", name, value);
    for (int e = 0; e < signature->dims; e++) SEC_APPEND(known, "%s%s", e ? ", " : "", signature->dim[e].name);
    if (d < 0) return SEC_STATUS(SEC_UNSUPPORTED, "--shape: %s has no dimension %s; it has %s", isolate->label.name, name, *known ? known : "none");
    if (isolate->plan.dim[d] && isolate->plan.dim[d] != size)
        return SEC_FAIL("--shape: the file has %s=%" PRId64 ", not %" PRId64, name, isolate->plan.dim[d], size);
    plan->dim[d] = size;
    return 0;
}

static int set_attribute(const sec_isolate *isolate, sec_plan *plan, const char *name, const char *value) {
    const int a = sec_find_attribute(&isolate->subject.signature, name);
    double number;
    if (!sec_parse_truth(value, &number)) return SEC_FAIL("--attr: %s must be a number, not '%s'", name, value);
    if (a < 0) return SEC_STATUS(SEC_UNSUPPORTED, "--attr: %s has no attribute %s", isolate->label.name, name);
    plan->has_attribute[a] = true;
    plan->attribute[a] = number;
    return 0;
}

/* Pairs are parted by commas, semicolons or spaces, so that a shape can be pasted from a report. */
static int each_pair(const sec_isolate *isolate, sec_plan *plan, const char *flag, const sec_words *lists, setter set) {
    static const char space[] = " \t\r\n", separators[] = ",; \t\r\n";
    for (int k = 0; k < lists->count; k++)
        for (const char *at = lists->item[k]; *(at += strspn(at, separators));) {
            char name[SEC_NAME_SIZE], value[64];
            const size_t length = strcspn(at, "=,; \t\r\n");
            SEC_PRINT(name, "%.*s", (int)length, at);
            at += length + strspn(at + length, space);
            if (*at++ != '=' || !length) return SEC_FAIL("--%s takes NAME=VALUE,NAME=VALUE, not '%s'", flag, lists->item[k]);
            at += strspn(at, space);
            SEC_PRINT(value, "%.*s", (int)strcspn(at, separators), at);
            at += strcspn(at, separators);
            SEC_TRY(set(isolate, plan, name, value));
        }
    return 0;
}

int sec_check_plan(const sec_check_job *job, sec_plan *plan) {
    const sec_check_settings *s = job->settings;
    *plan = job->isolate.plan;
    plan->seed = (uint64_t)s->seed;
    plan->thorough = s->thorough;
    if ((plan->has_values = s->values >= 0)) plan->values = (sec_values)s->values;
    if ((plan->has_layout = s->layout >= 0)) plan->layout = (sec_layout)s->layout;
    SEC_TRY(each_pair(&job->isolate, plan, "shape", &s->shape, set_dim));
    for (int d = 0; d < SEC_MAX_DIMS; d++) plan->dim[d] = plan->dim[d] ? plan->dim[d] : plan->usual[d];
    return each_pair(&job->isolate, plan, "attr", &s->attributes, set_attribute);
}
