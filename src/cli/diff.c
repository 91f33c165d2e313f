#include "cli/command.h"
#include "run/inspect/inspect.h"

#include <limits.h>

#define AT(field) .offset = offsetof(sec_diff_settings, field)

static const sec_option flags[] = {
    {"rtol", "[GLOB=]X", "allow this error, relative to the value in B", SEC_REPEATS, AT(rtol)},
    {"atol", "[GLOB=]X", "allow this absolute error, on top of that", SEC_REPEATS, AT(atol)},
    {"ulps", "[GLOB=]N", "also allow this many units in the last place", SEC_REPEATS, AT(ulps)},
    {"nan-equal", NULL, "let NaN match NaN", SEC_SWITCH, AT(nan_equal)},
    {"ignore", "GLOB", "leave these tensors out", SEC_REPEATS, AT(ignore)},
    {"ignore-attr", "GLOB", "leave these attributes out, by NAME or OWNER@NAME", SEC_REPEATS, AT(ignore_attributes)},
    {"strip", "PREFIX", "take this off the front of names in either file", SEC_REPEATS, AT(strip)},
    {"rename", "FROM=TO", "replace this part of names in either file", SEC_REPEATS, AT(rename)},
    {0}};

static int run(sec_invocation *call) {
    const sec_words globs = {call->operands.item + 2, call->operands.count - 2};
    return sec_run_diff(call->settings, call->operands.item[0], call->operands.item[1], &globs, &call->report);
}

const sec_command sec_diff_command = {"diff",
                                      "A B [GLOB...]",
                                      "compare two files, and say how they differ",
                                      2,
                                      INT_MAX,
                                      false,
                                      {{flags, 0}, {sec_read_flags, offsetof(sec_diff_settings, read)}},
                                      sizeof(sec_diff_settings),
                                      NULL,
                                      run};
