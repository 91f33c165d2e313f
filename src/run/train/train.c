/* Starts a training run, takes its steps and saves it. */
#include "core/clock.h"
#include "core/text.h"
#include "run/common/backends.h"
#include "run/common/series.h"
#include "run/train/train_state.h"
#include "store/replace.h"
#include "train/checkpoint.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

static int check_name(const sec_run *r, const char *path) {
    for (int64_t k = 0; k < r->trainer.data.files; k++)
        if (sec_same_file(path, r->trainer.data.paths[k])) return SEC_FAIL("--out %s would overwrite the data", path);
    return 0;
}

static int save(sec_run *r, const char *pattern) {
    char path[PATH_MAX];
    if (!pattern || r->saved_step == r->trainer.step) return 0;
    sec_series_name(pattern, r->trainer.step, path, sizeof path);
    SEC_TRY(check_name(r, path));
    SEC_TRY(sec_checkpoint_save(&r->trainer, path));
    SEC_PRINT(r->saved, "%s", path);
    r->saved_step = r->trainer.step;
    return 0;
}

/* Tries the last name that the run will write, and the first few. */
static int check_outputs(const sec_run *r) {
    enum { TRIED = 100 };
    const sec_config *c = &r->trainer.config;
    char path[PATH_MAX];
    for (int64_t k = 0; k <= (c->save_every && sec_is_series(c->out) ? TRIED : 0); k++) {
        const int64_t step = k ? (r->trainer.step / c->save_every + k) * c->save_every : c->steps;
        if (step > c->steps) break;
        sec_series_name(c->out, step, path, sizeof path);
        SEC_TRY(check_name(r, path));
        SEC_TRY(sec_can_replace(path, sec_checkpoint_size(&r->trainer)));
    }
    return 0;
}

/* A run that was given no --out is not lost either, and overwrites nothing. */
static int save_interrupted(sec_run *r) {
    char path[96];
    if (r->trainer.config.out) return save(r, r->trainer.config.out);
    SEC_PRINT(path, "secant-interrupted-%" PRId64 ".h5", r->trainer.step);
    for (int k = 2; access(path, F_OK) == 0; k++)
        SEC_PRINT(path, "secant-interrupted-%" PRId64 "-%d.h5", r->trainer.step, k);
    return save(r, path);
}

static int check_resumed(sec_run *r, sec_config *config) {
    const sec_training_flags *flags = &r->settings->training;
    if (!sec_config_is_given(flags->given, offsetof(sec_config, out)) &&
        !(config->out = sec_series_of(config->out, flags->resume, r->checkpoint.step, &r->report->pool)))
        return SEC_FAILED;
    if (config->steps >= r->checkpoint.step) return 0;
    return SEC_FAIL("--steps %" PRId64 " is before step %" PRId64 ", where %s stands", config->steps,
                    r->checkpoint.step, flags->resume);
}

static int start(sec_run *r) {
    const sec_training_flags *flags = &r->settings->training;
    sec_trainer *t = &r->trainer;
    sec_config config;
    SEC_TRY(sec_training_config(flags, &r->checkpoint, &config, &r->report->pool));
    if (flags->resume) SEC_TRY(check_resumed(r, &config));
    SEC_TRY(sec_config_check(&config));
    if (flags->save) SEC_TRY(sec_can_replace(flags->save, 0));
    r->plugins.watch.always_uses_harness = r->settings->verify_every;
    SEC_TRY(sec_training_plugins(flags, &r->plugins));
    SEC_TRY(sec_trainer_open(t, &config, sec_backends, &r->settings->ranks, &r->plugins));
    if (flags->resume) SEC_TRY(sec_checkpoint_restore(&r->checkpoint, t));
    r->first_step = t->step;
    for (int k = 0; sec_trainer_graph(t, 0, k); k++) sec_trainer_graph(t, 0, k)->is_timed = r->settings->profile;
    return config.out && !t->ranks.rank ? check_outputs(r) : 0;
}

/* The last step is verified too, so that a run shorter than the interval is not left unchecked. */
static int take_step(sec_run *r) {
    sec_trainer *t = &r->trainer;
    const int64_t every = r->settings->verify_every;
    if (!every || ((t->step + 1) % every && t->step + 1 < t->config.steps)) return sec_trainer_step(t);
    sec_audit_clear(&r->audit);
    const sec_call_hook hook = sec_audit_hook(&r->audit);
    SEC_TRY(sec_trainer_tapped_step(t, &hook));
    const int status = sec_audit_judge(&r->audit, t->step, &t->incident, NULL);
    double findings = status == SEC_FOUND;
    if (status && status != SEC_FOUND) return status;
    SEC_TRY(sec_sum_over_ranks(t, &findings, SECANT_F64, 1));
    return status || !findings
               ? status
               : SEC_STATUS(SEC_FOUND, "a call of another rank parts from its reference at step %" PRId64, t->step);
}

/* A profile leaves out the first steps, in which libraries load and graphs are captured. */
enum { WARM_STEPS = 3 };

static void restart_clocks(sec_run *r) {
    for (int k = 0; sec_trainer_graph(&r->trainer, 0, k); k++)
        for (sec_node *node = sec_trainer_graph(&r->trainer, 0, k)->first; node; node = node->next)
            node->seconds[0] = node->seconds[1] = 0;
    r->first_step = r->trainer.step;
    r->seconds = 0;
    r->is_warm = true;
}

static int train(sec_run *r) {
    sec_trainer *t = &r->trainer;
    const sec_config *c = &t->config;
    int status = 0;
    for (bool goes_on = t->step < c->steps; goes_on;) {
        const double start = sec_now();
        t->wants_stop = *r->settings->stop;
        status = take_step(r);
        goes_on = t->step < c->steps && !t->must_stop;
        if (!status && !goes_on) status = sec_trainer_settle(t);
        r->seconds += sec_now() - start;
        if (r->settings->profile && t->step == r->first_step + WARM_STEPS && c->steps >= t->step + WARM_STEPS &&
            !r->is_warm)
            restart_clocks(r);
        if (!status && c->save_every && t->step % c->save_every == 0) status = save(r, c->out);
        sec_run_progress(r, !(goes_on &= !status));
    }
    return status;
}

static int go(sec_run *r) {
    double loss, accuracy;
    SEC_TRY(start(r));
    r->settings->listen(true);
    int status = train(r);
    if (!status) status = r->trainer.must_stop ? save_interrupted(r) : save(r, r->trainer.config.out);
    if (status == SEC_FOUND)
        return sec_run_conclude(r, NAN, NAN, SEC_FINDING, sec_pool_print(&r->report->pool, "%s", sec_message())), 0;
    SEC_TRY(status);
    if (r->trainer.must_stop)
        return sec_run_conclude(r, NAN, NAN, SEC_INCONCLUSIVE,
                                "it was interrupted; --resume goes on from the checkpoint"),
               0;
    r->settings->listen(false);
    if (r->trainer.ranks.rank) return r->report->judges_nothing = true, 0;
    SEC_TRY(sec_trainer_validate(&r->trainer, &loss, &accuracy));
    sec_run_conclude(r, loss, accuracy, isfinite(loss) ? SEC_PASS : SEC_FINDING,
                     isfinite(loss) ? NULL : "the validation loss is not finite");
    return 0;
}

int sec_run_train(const sec_train_settings *settings, sec_report *report) {
    sec_run *r = SEC_NEW(&report->pool, sec_run, 1);
    if (!r) return SEC_FAILED;
    r->settings = settings;
    r->report = report;
    r->saved_step = -1;
    int status = go(r);
    sec_trainer_close(&r->trainer);
    sec_audit_close(&r->audit);
    sec_plugin_set_close(&r->plugins);
    sec_checkpoint_close(&r->checkpoint);
    return status;
}
