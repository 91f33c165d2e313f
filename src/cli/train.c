/* secant train: trains a model, shows its progress, and writes checkpoints. */
#include "run/train/train.h"

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/training_flags.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

static const sec_option flags[] = {
    {
        .name = "verify-every",
        .value = "N",
        .help = "check every kernel call of each N-th step against the reference",
        .kind = SEC_WHOLE,
        .offset = offsetof(sec_train_settings, verify_every),
        .min = 1,
        .max = 1e9,
    },
    {
        .name = "profile",
        .help = "report the time that each op takes, and that each device is idle",
        .kind = SEC_SWITCH,
        .offset = offsetof(sec_train_settings, profile),
    },
    {
        .name = "plot",
        .help = "draw the training loss at the end",
        .kind = SEC_SWITCH,
        .offset = offsetof(sec_train_settings, plot),
    },
    {
        .name = "plot-with",
        .value = "FILE",
        .help = "and that of this checkpoint beside it",
        .kind = SEC_REPEATS,
        .offset = offsetof(sec_train_settings, plot_with),
    },
    {0},
};

static void set_defaults(void *settings) {
    sec_train_settings *defaults = settings;
    defaults->training.config = sec_config_default;
}

static void print_time_left(const sec_progress *progress) {
    const double steps_left = (double)(progress->steps - progress->step);
    const int64_t seconds = (int64_t)llround(steps_left / progress->steps_per_second);
    fprintf(stderr, "  %" PRId64 ":%02d:%02d left", seconds / 3600, (int)(seconds / 60 % 60), (int)(seconds % 60));
}

/* Prints how close the gradients that training used are to the true ones, and how close truncated ones would be. */
static void print_fidelity(const sec_fidelity *fidelity) {
    fprintf(stderr, "  cosine %.3f (truncated %.3f)", fidelity->used.cosine, fidelity->truncated.cosine);
    fprintf(stderr, "  norm ratio %.3f (%.3f)", fidelity->used.norm_ratio, fidelity->truncated.norm_ratio);
    fprintf(stderr, "  sign %.3f (%.3f)", fidelity->used.sign_agreement, fidelity->truncated.sign_agreement);
}

/* Prints a line of progress if one is due, and returns whether it did. */
static bool show_progress(const sec_progress *progress) {
    if (progress->steps_per_second == 0) return false;

    const sec_progress_line line = {.is_last = progress->is_last, .is_kept = progress->fidelity.probes > 0};
    if (!sec_progress_begin(line)) return false;

    fprintf(stderr, "step %" PRId64 "/%" PRId64 "  loss %.5g  %.4g steps/s  %.0f targets/s", progress->step,
            progress->steps, progress->loss, progress->steps_per_second, progress->targets_per_second);
    print_time_left(progress);
    if (progress->has_curriculum) fprintf(stderr, "  solved %" PRId64, progress->solved_length);
    if (progress->fidelity.probes > 0) print_fidelity(&progress->fidelity);

    sec_progress_end(line);
    return true;
}

/* A validation that is over before a line is due prints nothing. */
static void show_validation_progress(double fraction) {
    static bool has_shown;
    const sec_progress_line line = {.is_last = fraction == 1};
    if ((line.is_last && !has_shown) || !sec_progress_begin(line)) return;

    fprintf(stderr, "validating %.0f%%", floor(100 * fraction));
    sec_progress_end(line);
    has_shown = true;
}

/* Adds the operands to the files of --data. A shell turns `--data reviews.*` into several words, which the sentiment
 * task takes as its files. */
static int add_operands_to_data(const sec_words *operands, sec_data_settings *data, sec_pool *pool) {
    if (operands->count == 0) return 0;
    if (data->task != SEC_SENTIMENT_TASK || !data->data)
        return SEC_FAIL("train does not take '%s'; it has only flags", operands->item[0]);
    if (data->valid)
        return SEC_FAIL("'%s' could belong to --data or to --valid; put a glob in quotes", operands->item[0]);

    for (int k = 0; k < operands->count; k++) {
        data->data = sec_pool_print(pool, "%s,%s", data->data, operands->item[k]);
        if (!data->data) return SEC_FAILED;
    }
    return 0;
}

/* Joins the other MPI ranks, if there are any. Only rank 0 prints a report. */
static int join_ranks(sec_ranks *ranks, sec_invocation *invocation) {
    SEC_TRY(sec_ranks_join(ranks));
    invocation->before_exit = ranks->leave;

    if (ranks->rank > 0 && !freopen("/dev/null", "w", stdout)) return SEC_FAIL("cannot silence rank %d", ranks->rank);
    return 0;
}

static int run(sec_invocation *invocation) {
    sec_train_settings *settings = invocation->settings;
    sec_complete_training_flags(&settings->training, invocation);
    settings->stop = &sec_stop_signal;
    settings->listen = sec_catch_stop;
    settings->warn = sec_warn;
    settings->progress = show_progress;
    settings->validation_progress = show_validation_progress;

    SEC_TRY(add_operands_to_data(&invocation->operands, &settings->training.config.data, &invocation->report.pool));
    SEC_TRY(join_ranks(&settings->ranks, invocation));
    return sec_run_train(settings, &invocation->report);
}

const sec_command sec_train_command = {
    .name = "train",
    .operands = "[-- COMPILER-FLAGS]",
    .summary = "train a model, and write checkpoints",
    .max_operands = INT_MAX,
    .takes_compiler_flags = true,
    .flags =
        {
            {.rows = sec_config_options, .offset = offsetof(sec_train_settings, training.config)},
            {.rows = sec_training_options, .offset = offsetof(sec_train_settings, training)},
            {.rows = flags},
        },
    .settings_size = sizeof(sec_train_settings),
    .defaults = set_defaults,
    .run = run,
};
