#include "run/train.h"

#include "cli/command.h"
#include "core/clock.h"

#include <inttypes.h>
#include <unistd.h>

#define AT(field) .offset = offsetof(sec_train_settings, field)

static const sec_option flags[] = {
    {"resume", "FILE", "go on from this checkpoint; it needs no other flag", SEC_WORD, AT(resume)},
    {"profile", NULL, "give the time of each op", SEC_SWITCH, AT(profile)},
    {0}};

static void defaults(void *s) { *(sec_train_settings *)s = (sec_train_settings){.config = sec_config_default}; }

/* A terminal gets one line that is redrawn; a log gets a line now and then. */
static void show_progress(const sec_progress *p) {
    static double shown;
    static int is_terminal = -1;
    if (is_terminal < 0) is_terminal = isatty(STDERR_FILENO);
    if (shown && !p->is_last && sec_now() - shown < (is_terminal ? 0.2 : 5)) return;
    if (!p->steps_per_second) return;
    const int64_t left = (int64_t)((double)(p->steps - p->step) / p->steps_per_second + 0.5);
    fprintf(stderr,
            "%sstep %" PRId64 "/%" PRId64 "  loss %.4f  %.4g steps/s  %.0f targets/s  %" PRId64 ":%02d:%02d left%s%s",
            is_terminal ? "\r" : "", p->step, p->steps, p->loss, p->steps_per_second, p->targets_per_second,
            left / 3600, (int)(left / 60 % 60), (int)(left % 60), is_terminal ? "\033[K" : "",
            is_terminal && !p->is_last ? "" : "\n");
    shown = sec_now();
}

static int run(sec_invocation *call) {
    sec_train_settings *s = call->settings;
    s->given = call->given;
    s->stop = &sec_stop_signal;
    s->progress = show_progress;
    s->listen = sec_catch_stop;
    return sec_run_train(s, &call->report);
}

const sec_command sec_train_command = {"train",
                                       "",
                                       "train a model, and write checkpoints",
                                       0,
                                       0,
                                       false,
                                       {{sec_config_options, offsetof(sec_train_settings, config)}, {flags, 0}},
                                       sizeof(sec_train_settings),
                                       defaults,
                                       run};
