#include "run/train/train.h"

#include "cli/command.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

#define AT(field) .offset = offsetof(sec_train_settings, field)

#define SHARED(field) .offset = offsetof(sec_training_flags, field)

const sec_option sec_training_options[] = {
    {"resume", "FILE", "go on from this checkpoint; it needs no other flag", SEC_WORD, SHARED(resume)},
    {"plugin", "FILE", "swap this plug-in in for its built-in ops", SEC_REPEATS, SHARED(plugins)},
    {"save", "FILE", "keep the tensors of a failing call here (secant-step-N-OP.h5)", SEC_WORD, SHARED(save)},
    {0}};

static const sec_option flags[] = {{"verify-every", "N", "hold every call of each N-th step against the reference",
                                    SEC_WHOLE, AT(verify_every), 1, 1e9},
                                   {"profile", NULL, "give the time of each op", SEC_SWITCH, AT(profile)},
                                   {0}};

void sec_training_take(const sec_invocation *call, sec_training_flags *training) {
    training->given = call->given;
    training->program = call->program;
    training->command = call->command;
    training->compiler_flags = call->passed;
}

static void defaults(void *s) {
    *(sec_train_settings *)s = (sec_train_settings){.training.config = sec_config_default};
}

static bool show_progress(const sec_progress *p) {
    if (!p->steps_per_second || !sec_progress_begin(p->is_last, p->fidelity.probes)) return false;
    const int64_t left = (int64_t)llround((double)(p->steps - p->step) / p->steps_per_second);
    fprintf(stderr, "step %" PRId64 "/%" PRId64 "  loss %.5g  %.4g steps/s  %.0f targets/s  %" PRId64 ":%02d:%02d left",
            p->step, p->steps, p->loss, p->steps_per_second, p->targets_per_second, left / 3600, (int)(left / 60 % 60),
            (int)(left % 60));
    if (p->has_curriculum) fprintf(stderr, "  solved %" PRId64, p->solved_length);
    if (p->fidelity.probes)
        fprintf(stderr, "  cosine %.3f (truncated %.3f)  norm ratio %.3f (%.3f)  sign %.3f (%.3f)",
                p->fidelity.used.cosine, p->fidelity.truncated.cosine, p->fidelity.used.norm_ratio,
                p->fidelity.truncated.norm_ratio, p->fidelity.used.sign_agreement,
                p->fidelity.truncated.sign_agreement);
    sec_progress_end(p->is_last, p->fidelity.probes);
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
    sec_training_take(call, &s->training);
    s->stop = &sec_stop_signal;
    s->progress = show_progress;
    s->listen = sec_catch_stop;
    SEC_TRY(join_data(call, &s->training.config.data));
    SEC_TRY(sec_ranks_join(&s->ranks));
    call->leave = s->ranks.leave;
    if (s->ranks.rank && !freopen("/dev/null", "w", stdout)) return SEC_FAIL("cannot silence rank %d", s->ranks.rank);
    return sec_run_train(s, &call->report);
}

const sec_command sec_train_command = {"train",
                                       "[-- COMPILER-FLAGS]",
                                       "train a model, and write checkpoints",
                                       0,
                                       INT_MAX,
                                       true,
                                       {{sec_config_options, offsetof(sec_train_settings, training.config)},
                                        {sec_training_options, offsetof(sec_train_settings, training)},
                                        {flags, 0}},
                                       sizeof(sec_train_settings),
                                       defaults,
                                       run};
