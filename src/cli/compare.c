#include "run/train/compare.h"

#include "cli/command.h"

#include <inttypes.h>

#define AT(field) .offset = offsetof(sec_compare_settings, field)

static const sec_option flags[] = {
    {"free", NULL, "let the two run apart, and plot their drift beside that of a one-ULP nudge", SEC_SWITCH, AT(free)},
    {0}};

static void defaults(void *s) {
    *(sec_compare_settings *)s = (sec_compare_settings){.training.config = sec_config_default};
    ((sec_compare_settings *)s)->training.config.steps = 0;
}

static void show_progress(int64_t step, int64_t steps, bool is_last) {
    if (sec_progress_begin(is_last, false))
        fprintf(stderr, "step %" PRId64 "/%" PRId64, step, steps), sec_progress_end(is_last, false);
}

static int run(sec_invocation *call) {
    sec_compare_settings *s = call->settings;
    s->progress = show_progress;
    sec_training_take(call, &s->training);
    return sec_run_compare(s, call->operands.item, &call->report);
}

const sec_command sec_compare_command = {"compare",
                                         "A B [-- COMPILER-FLAGS]",
                                         "train on two device lists in lock step, and name the first op that diverges",
                                         2,
                                         2,
                                         true,
                                         {{sec_config_options, offsetof(sec_compare_settings, training.config)},
                                          {sec_training_options, offsetof(sec_compare_settings, training)},
                                          {flags, 0}},
                                         sizeof(sec_compare_settings),
                                         defaults,
                                         run};
