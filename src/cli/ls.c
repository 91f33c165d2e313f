/* The command `secant ls`. */
#include "run/inspect/ls.h"

#include "cli/command.h"
#include "cli/progress.h"

#include <limits.h>

#define SETTING(field) offsetof(sec_ls_settings, field)

static const sec_option OPTIONS[] = {
    {.name = "quick", .help = "read no values", .kind = SEC_SWITCH, .offset = SETTING(quick)},
    {.name = "attrs", .help = "list attributes too", .kind = SEC_SWITCH, .offset = SETTING(attributes)},
    {
        .name = "depth",
        .value = "N",
        .help = "fold the tree of names to N levels, and count the parameters",
        .kind = SEC_WHOLE,
        .offset = SETTING(depth),
        .min = 1,
        .max = 1000,
    },
    {0},
};

static int run_ls(sec_invocation *invocation) {
    sec_ls_settings *settings = invocation->settings;
    settings->histograms = invocation->printer.is_terminal && invocation->format == SEC_AS_TEXT;

    const sec_words *operands = &invocation->operands;
    const sec_words globs = {.item = operands->item + 1, .count = operands->count - 1};
    settings->read.on_progress = sec_progress_of_reading;

    const int status = sec_run_ls(settings, operands->item[0], &globs, &invocation->report);
    sec_progress_of_reading(NULL, 0);
    return status;
}

const sec_command sec_ls_command = {
    .name = "ls",
    .operands = "FILE [GLOB...]",
    .summary = "list the tensors of a file, with their statistics",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .file_operands = 1,
    .flags = {{.rows = OPTIONS}, {.rows = sec_read_flags, .offset = SETTING(read)}},
    .settings_size = sizeof(sec_ls_settings),
    .run = run_ls,
};
