#include "cli/command.h"
#include "run/inspect/inspect.h"

#include <limits.h>

#define AT(field) .offset = offsetof(sec_ls_settings, field)

static const sec_option flags[] = {{"quick", NULL, "read no values", SEC_SWITCH, AT(quick)},
                                   {"attrs", NULL, "list attributes too", SEC_SWITCH, AT(attributes)},
                                   {0}};

static int run(sec_invocation *call) {
    sec_ls_settings *s = call->settings;
    const sec_words globs = {call->operands.item + 1, call->operands.count - 1};
    s->histograms = call->printer.is_terminal && call->format == SEC_AS_TEXT;
    return sec_run_ls(s, call->operands.item[0], &globs, &call->report);
}

const sec_command sec_ls_command = {"ls",
                                    "FILE [GLOB...]",
                                    "list the tensors of a file, with their statistics",
                                    1,
                                    INT_MAX,
                                    false,
                                    {{flags, 0}, {sec_read_flags, offsetof(sec_ls_settings, read)}},
                                    sizeof(sec_ls_settings),
                                    NULL,
                                    run};
