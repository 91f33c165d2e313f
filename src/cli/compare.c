/* secant compare: trains one model on two lists of devices, and finds where they diverge. */
#include "run/train/compare.h"

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/training_flags.h"

#include <inttypes.h>

static const sec_option flags[] = {
    {
        .name = "free",
        .help = "train the two independently, and plot their drift beside that caused by a last-bit change",
        .kind = SEC_SWITCH,
        .offset = offsetof(sec_compare_settings, free),
    },
    {0},
};

static void set_defaults(void *settings) {
    sec_compare_settings *defaults = settings;
    defaults->training.config = sec_config_default;
    defaults->training.config.steps = 0; /* the default counts from the step of any checkpoint, so it is chosen later */
}

static void show_progress(int64_t step, int64_t steps, bool is_last) {
    const sec_progress_line line = {.is_last = is_last};
    if (!sec_progress_begin(line)) return;

    fprintf(stderr, "step %" PRId64 "/%" PRId64, step, steps);
    sec_progress_end(line);
}

static int run(sec_invocation *invocation) {
    sec_compare_settings *settings = invocation->settings;
    settings->progress = show_progress;
    sec_complete_training_flags(&settings->training, invocation);
    return sec_run_compare(settings, invocation->operands.item, &invocation->report);
}

const sec_command sec_compare_command = {
    .name = "compare",
    .operands = "A B [-- COMPILER-FLAGS]",
    .summary = "train on two device lists in lock step, and name the first op that diverges",
    .min_operands = 2,
    .max_operands = 2,
    .takes_compiler_flags = true,
    .flags =
        {
            {.rows = sec_config_options, .offset = offsetof(sec_compare_settings, training.config)},
            {.rows = sec_training_options, .offset = offsetof(sec_compare_settings, training)},
            {.rows = flags},
        },
    .settings_size = sizeof(sec_compare_settings),
    .defaults = set_defaults,
    .run = run,
};
