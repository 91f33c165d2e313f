/* The command `secant diff`. */
#include "run/diff/diff.h"

#include "cli/command.h"
#include "cli/progress.h"

#include <limits.h>

#define SETTING(field) offsetof(sec_diff_settings, field)

static const sec_option OPTIONS[] = {
    {.name = "rtol",
     .value = "[GLOB=]X",
     .help = "allow this error, relative to the value in B",
     .kind = SEC_REPEATS,
     .offset = SETTING(rtol)},
    {.name = "atol",
     .value = "[GLOB=]X",
     .help = "allow this absolute error, on top of that",
     .kind = SEC_REPEATS,
     .offset = SETTING(atol)},
    {.name = "ulps",
     .value = "[GLOB=]N",
     .help = "also allow this many units in the last place",
     .kind = SEC_REPEATS,
     .offset = SETTING(ulps)},
    {.name = "nan-equal", .help = "let NaN match NaN", .kind = SEC_SWITCH, .offset = SETTING(nan_equal)},
    {.name = "ignore",
     .value = "GLOB",
     .help = "leave these tensors out",
     .kind = SEC_REPEATS,
     .offset = SETTING(ignore)},
    {.name = "ignore-attr",
     .value = "GLOB",
     .help = "leave these attributes out, by NAME or OWNER@NAME",
     .kind = SEC_REPEATS,
     .offset = SETTING(ignore_attributes)},
    {.name = "strip",
     .value = "PREFIX",
     .help = "take this off the front of names in either file",
     .kind = SEC_REPEATS,
     .offset = SETTING(strip)},
    {.name = "rename",
     .value = "FROM=TO",
     .help = "replace this part of names in either file",
     .kind = SEC_REPEATS,
     .offset = SETTING(rename)},
    {.name = "all", .help = "list every difference, however many", .kind = SEC_SWITCH, .offset = SETTING(lists_all)},
    {0},
};

static int run_diff(sec_invocation *invocation) {
    const sec_words *operands = &invocation->operands;
    const char *a_path = operands->item[0];
    const char *b_path = operands->item[1];
    const sec_words globs = {.item = operands->item + 2, .count = operands->count - 2};

    sec_diff_settings *settings = invocation->settings;
    settings->has_bars = invocation->printer.is_terminal && invocation->format == SEC_AS_TEXT;
    settings->read.on_progress = sec_progress_of_reading;

    const int status = sec_run_diff(settings, a_path, b_path, &globs, &invocation->report);
    sec_progress_of_reading(NULL, 0);
    return status;
}

const sec_command sec_diff_command = {
    .name = "diff",
    .operands = "A B [GLOB...]",
    .summary = "compare two files, and say how they differ",
    .min_operands = 2,
    .max_operands = INT_MAX,
    .file_operands = 2,
    .flags = {{.rows = OPTIONS}, {.rows = sec_read_flags, .offset = SETTING(read)}},
    .settings_size = sizeof(sec_diff_settings),
    .run = run_diff,
};
