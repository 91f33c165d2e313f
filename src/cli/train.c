#include "run/train.h"

#include "cli/command.h"
#include "core/clock.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

#define AT(field) .offset = offsetof(sec_train_settings, field)

static const sec_option flags[] = {
    {"resume", "FILE", "go on from this checkpoint; it needs no other flag", SEC_WORD, AT(resume)},
    {"profile", NULL, "give the time of each op", SEC_SWITCH, AT(profile)},
    {0}};

static void defaults(void *s) { *(sec_train_settings *)s = (sec_train_settings){.config = sec_config_default}; }

static bool isatty_once(void) {
    static int answer = -1;
    return answer < 0 ? (answer = isatty(STDERR_FILENO)) : answer;
}

/* A terminal gets one line that is redrawn; a log gets a line now and then. */
static bool show_progress(const sec_progress *p) {
    static double shown;
    const bool redraws = isatty_once() && !p->probes;
    if (shown && !p->is_last && sec_now() - shown < (redraws ? 0.2 : p->probes ? 1 : 5)) return false;
    if (!p->steps_per_second) return false;
    const int64_t left = (int64_t)llround((double)(p->steps - p->step) / p->steps_per_second);
    fprintf(stderr,
            "%sstep %" PRId64 "/%" PRId64 "  loss %.4f  %.4g steps/s  %.0f targets/s  %" PRId64 ":%02d:%02d left",
            isatty_once() ? "\r\033[K" : "", p->step, p->steps, p->loss, p->steps_per_second, p->targets_per_second,
            left / 3600, (int)(left / 60 % 60), (int)(left % 60));
    if (p->solved >= 0) fprintf(stderr, "  solved %" PRId64, p->solved);
    if (p->probes)
        fprintf(stderr, "  cosine %.3f (truncated %.3f)  norm ratio %.3f (%.3f)  sign %.3f (%.3f)", p->used.cosine,
                p->truncated.cosine, p->used.norm_ratio, p->truncated.norm_ratio, p->used.sign_agreement,
                p->truncated.sign_agreement);
    if (!redraws || p->is_last) fputc('\n', stderr);
    shown = sec_now();
    return true;
}

/* A shell turns --data reviews.* into several words, which sentiment takes as its files. */
static int join_data(sec_invocation *call, sec_data_settings *data) {
    if (call->operands.count && (data->task != SEC_SENTIMENT || !data->data))
        return SEC_FAIL("train does not take '%s'; it has only flags", call->operands.item[0]);
    if (call->operands.count && data->valid)
        return SEC_FAIL("'%s' could belong to --data or to --valid; put a glob in quotes", call->operands.item[0]);
    for (int k = 0; k < call->operands.count; k++)
        if (!(data->data = sec_pool_print(&call->report.pool, "%s,%s", data->data, call->operands.item[k])))
            return SEC_FAILED;
    return 0;
}

static int run(sec_invocation *call) {
    sec_train_settings *s = call->settings;
    s->given = call->given;
    s->stop = &sec_stop_signal;
    s->progress = show_progress;
    s->listen = sec_catch_stop;
    SEC_TRY(join_data(call, &s->config.data));
    SEC_TRY(sec_ranks_join(&s->ranks));
    call->leave = s->ranks.leave;
    if (s->ranks.rank && !freopen("/dev/null", "w", stdout)) return SEC_FAIL("cannot silence rank %d", s->ranks.rank);
    return sec_run_train(s, &call->report);
}

const sec_command sec_train_command = {"train",
                                       "",
                                       "train a model, and write checkpoints",
                                       0,
                                       INT_MAX,
                                       false,
                                       {{sec_config_options, offsetof(sec_train_settings, config)}, {flags, 0}},
                                       sizeof(sec_train_settings),
                                       defaults,
                                       run};
