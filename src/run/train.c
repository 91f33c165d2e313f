#include "run/train.h"

#include "core/clock.h"
#include "core/text.h"
#include "run/backends.h"
#include "store/replace.h"
#include "train/checkpoint.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

typedef struct {
    const sec_train_settings *settings;
    sec_report *report;
    sec_checkpoint checkpoint;
    sec_trainer trainer;
    sec_overlay plugins;
    sec_audit audit;
    int64_t first_step, saved_step;
    double seconds;
    bool is_warm;
    sec_likeness shown[2]; /* the sums when progress was last shown */
    int64_t shown_probes;
    char saved[PATH_MAX];
} run;

/* The length of a "%d" or "%06d" at the start of a text, or 0. */
static size_t step_mark(const char *text) {
    const size_t digits = *text == '%' ? strspn(text + 1, "0123456789") : 3;
    return digits < 3 && text[1 + digits] == 'd' ? digits + 2 : 0;
}

static bool has_step_mark(const char *pattern) {
    while (*pattern && !step_mark(pattern)) pattern++;
    return *pattern;
}

static void name_file(const char *pattern, int64_t step, char *path, size_t size) {
    *path = 0;
    for (size_t mark; *pattern; pattern += mark ? mark : 1) {
        if ((mark = step_mark(pattern)))
            sec_append(path, size, "%0*" PRId64, (int)sec_strtod(pattern + 1, &(const char *){0}), step);
        else
            sec_append(path, size, "%c", *pattern);
    }
}

static int check_name(const run *r, const char *path) {
    for (int64_t k = 0; k < r->trainer.data.files; k++)
        if (sec_same_file(path, r->trainer.data.paths[k])) return SEC_FAIL("--out %s would overwrite the data", path);
    return 0;
}

static int save(run *r, const char *pattern) {
    char path[PATH_MAX];
    if (!pattern || r->saved_step == r->trainer.step) return 0;
    name_file(pattern, r->trainer.step, path, sizeof path);
    SEC_TRY(check_name(r, path));
    SEC_TRY(sec_checkpoint_save(&r->trainer, path));
    SEC_PRINT(r->saved, "%s", path);
    r->saved_step = r->trainer.step;
    return 0;
}

/* Tries the last name that the run will write, and the first few. */
static int check_outputs(const run *r) {
    enum { TRIED = 100 };
    const sec_config *c = &r->trainer.config;
    char path[PATH_MAX];
    for (int64_t k = 0; k <= (c->save_every && has_step_mark(c->out) ? TRIED : 0); k++) {
        const int64_t step = k ? (r->trainer.step / c->save_every + k) * c->save_every : c->steps;
        if (step > c->steps) break;
        name_file(c->out, step, path, sizeof path);
        SEC_TRY(check_name(r, path));
        SEC_TRY(sec_can_replace(path, sec_checkpoint_size(&r->trainer)));
    }
    return 0;
}

/* A run that was given no --out is not lost either, and overwrites nothing. */
static int save_interrupted(run *r) {
    char path[96];
    if (r->trainer.config.out) return save(r, r->trainer.config.out);
    SEC_PRINT(path, "secant-interrupted-%" PRId64 ".h5", r->trainer.step);
    for (int k = 2; access(path, F_OK) == 0; k++)
        SEC_PRINT(path, "secant-interrupted-%" PRId64 "-%d.h5", r->trainer.step, k);
    return save(r, path);
}

/* If `path` is the file of a numbered series for this step, that series' pattern where the file now lies; or `path`. */
static const char *series_of(const char *pattern, const char *path, int64_t step, sec_pool *pool) {
    const char *part = pattern;
    char name[PATH_MAX];
    for (const char *c = pattern; c && *c && !step_mark(c); c++)
        if (*c == '/') part = c + 1;
    if (!pattern || !has_step_mark(pattern)) return path;
    name_file(part, step, name, sizeof name);
    const size_t lead = strlen(path) - SEC_MIN(strlen(path), strlen(name));
    if (strcmp(path + lead, name) != 0 || (lead && path[lead - 1] != '/')) return path;
    return sec_pool_print(pool, "%.*s%s", (int)lead, path, part);
}

static int check_resumed(run *r, sec_config *config) {
    const sec_training_flags *flags = &r->settings->training;
    if (!sec_config_gives(flags->given, offsetof(sec_config, out)) &&
        !(config->out = series_of(config->out, flags->resume, r->checkpoint.step, &r->report->pool)))
        return SEC_FAILED;
    if (config->steps >= r->checkpoint.step) return 0;
    return SEC_FAIL("--steps %" PRId64 " is before step %" PRId64 ", where %s stands", config->steps,
                    r->checkpoint.step, flags->resume);
}

static sec_graph *graph_at(sec_trainer *t, int index) { return sec_trainer_graph(t, 0, index); }

static int start(run *r) {
    const sec_training_flags *flags = &r->settings->training;
    sec_trainer *t = &r->trainer;
    sec_config config;
    SEC_TRY(sec_training_config(flags, &r->checkpoint, &config, &r->report->pool));
    if (flags->resume) SEC_TRY(check_resumed(r, &config));
    SEC_TRY(sec_config_check(&config));
    if (flags->save) SEC_TRY(sec_can_replace(flags->save, 0));
    r->plugins.is_watched = r->settings->verify_every;
    SEC_TRY(sec_training_plugins(flags, &r->plugins));
    SEC_TRY(sec_trainer_open(t, &config, sec_backends, &r->settings->ranks, &r->plugins));
    if (flags->resume) SEC_TRY(sec_checkpoint_restore(&r->checkpoint, t));
    r->first_step = t->step;
    for (int k = 0; graph_at(t, k); k++) graph_at(t, k)->is_timed = r->settings->profile;
    return config.out && !t->ranks.rank ? check_outputs(r) : 0;
}

/* The last step is verified too, so that a run shorter than the interval is not left unchecked. */
static int take_step(run *r) {
    sec_trainer *t = &r->trainer;
    const int64_t every = r->settings->verify_every;
    if (!every || ((t->step + 1) % every && t->step + 1 < t->config.steps)) return sec_trainer_step(t);
    sec_audit_clear(&r->audit);
    SEC_TRY(sec_trainer_tapped_step(t, &r->audit.tap));
    const int status = sec_audit_judge(&r->audit, t->step, &t->incident, NULL, NULL);
    double findings = status == SEC_FOUND;
    if (status && status != SEC_FOUND) return status;
    SEC_TRY(sec_sum_over_ranks(t, &findings, SECANT_F64, 1));
    return status || !findings
               ? status
               : SEC_STATUS(SEC_FOUND, "a call of another rank parts from its reference at step %" PRId64, t->step);
}

static double speed(const run *r) {
    return r->seconds > 0 ? (double)(r->trainer.step - r->first_step) / r->seconds : 0;
}

static sec_likeness mean_of(sec_likeness sum, sec_likeness before, int64_t probes) {
    const double n = (double)probes;
    return (sec_likeness){(sum.cosine - before.cosine) / n, (sum.norm_ratio - before.norm_ratio) / n,
                          (sum.sign_agreement - before.sign_agreement) / n};
}

static void show_progress(run *r, bool is_last) {
    const sec_trainer *t = &r->trainer;
    const double rows = (double)(t->config.data.unroll * t->config.data.batch);
    sec_progress p = {t->step,
                      t->config.steps,
                      sec_trainer_loss(t),
                      speed(r),
                      speed(r) * rows,
                      is_last,
                      t->data.solved ? *t->data.solved : -1,
                      .probes = t->probes - r->shown_probes};
    if (p.probes)
        p.used = mean_of(t->used, r->shown[0], p.probes), p.truncated = mean_of(t->truncated, r->shown[1], p.probes);
    if (t->ranks.rank || (isnan(p.loss) && !is_last) || !r->settings->progress(&p)) return;
    r->shown[0] = t->used;
    r->shown[1] = t->truncated;
    r->shown_probes = t->probes;
}

/* A profile leaves out the first steps, in which libraries load and graphs are captured. */
enum { WARM_STEPS = 3 };

static void restart_clocks(run *r) {
    for (int k = 0; graph_at(&r->trainer, k); k++)
        for (sec_node *node = graph_at(&r->trainer, k)->first; node; node = node->next)
            node->seconds[0] = node->seconds[1] = 0;
    r->first_step = r->trainer.step;
    r->seconds = 0;
    r->is_warm = true;
}

static int train(run *r) {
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
        show_progress(r, !(goes_on &= !status));
    }
    return status;
}

/* Nodes of one name make one row. */
static void add_profile(run *r) {
    enum { MOST = 2 * SEC_MAX_LAYERS };
    struct {
        const sec_node *node;
        double seconds[2];
    } rows[MOST] = {0};
    const double steps = (double)SEC_MAX(r->trainer.step - r->first_step, 1);
    for (int k = 0; graph_at(&r->trainer, k); k++)
        for (const sec_node *node = graph_at(&r->trainer, k)->first; node; node = node->next) {
            int at = 0;
            while (at < MOST - 1 && rows[at].node && strcmp(rows[at].node->name, node->name) != 0) at++;
            if (!rows[at].node) rows[at].node = node;
            for (int pass = 0; pass < 2; pass++) rows[at].seconds[pass] += node->seconds[pass];
        }
    for (int at = 0; at < MOST && rows[at].node; at++) {
        const sec_launch *launch = &rows[at].node->launch;
        sec_result *result = sec_result_begin(r->report, rows[at].node->name);
        sec_put_text(result, "op", "%s", launch->kernel->op);
        sec_put_text(result, "device", "%s", launch->device->name);
        sec_put_text(result, "kernel", "%s", rows[at].node->origin);
        sec_put_real(result, "forward_ms", 1e3 * rows[at].seconds[0] / steps);
        if (launch->kernel->backward) sec_put_real(result, "backward_ms", 1e3 * rows[at].seconds[1] / steps);
        sec_put_real(result, "percent", 100 * (rows[at].seconds[0] + rows[at].seconds[1]) / fmax(r->seconds, 1e-9));
        sec_result_add(r->report, result, SEC_PASS);
    }
}

/* Which kernel serves each op. People are told only if that is not simply the device's own. */
static void add_kernels(run *r, char *text, size_t size) {
    const sec_device *device = r->trainer.device;
    char list[4096] = "", entry[512];
    bool is_mixed = false;
    for (int k = 0; graph_at(&r->trainer, k); k++)
        for (const sec_node *node = graph_at(&r->trainer, k)->first; node; node = node->next) {
            SEC_PRINT(entry, " %s=%s,", node->launch.kernel->op, node->origin);
            if (!strstr(list, entry)) SEC_APPEND(list, "%s", entry);
            is_mixed |= strcmp(node->origin, device->backend->name) != 0;
        }
    list[strlen(list) - 1] = 0;
    sec_put_text(&r->report->top, "kernels", "%s", list + 1);
    if (is_mixed) sec_append(text, size, "\nkernels:%s", list);
    if (!*device->note) return;
    sec_put_text(&r->report->top, "ran_on", "%s", device->note);
    sec_append(text, size, "\nran on %s", device->note);
}

static void add_fidelity(const sec_trainer *t, sec_result *top, char *text, size_t size) {
    static const char *const keys[][3] = {{"cosine", "norm_ratio", "sign_agreement"},
                                          {"truncated_cosine", "truncated_norm_ratio", "truncated_sign_agreement"}};
    sec_put_integer(top, "probes", t->probes);
    if (!t->probes) sec_append(text, size, "\nno step was probed for fidelity; lower --fidelity-every");
    for (int k = 0; t->probes && k < 2; k++) {
        const sec_likeness mean = mean_of(k ? t->truncated : t->used, (sec_likeness){0}, t->probes);
        sec_put_real(top, keys[k][0], mean.cosine);
        sec_put_real(top, keys[k][1], mean.norm_ratio);
        sec_put_real(top, keys[k][2], mean.sign_agreement);
        sec_append(text, size, "\n%s against the full one: cosine %.3f, norm ratio %.3f, sign agreement %.3f",
                   k ? "the truncated gradient" : "the gradient in use", mean.cosine, mean.norm_ratio,
                   mean.sign_agreement);
    }
}

static void conclude(run *r, double loss, double accuracy, sec_verdict verdict, const char *message) {
    static const char *const columns[] = {"op", "device", "kernel", "forward_ms", "backward_ms", "percent", NULL};
    const sec_trainer *t = &r->trainer;
    sec_result *top = &r->report->top;
    char text[2 * PATH_MAX];
    sec_put_integer(top, "steps", t->step);
    sec_put_real(top, "train_loss", sec_trainer_loss(t));
    sec_put_real(top, "valid_loss", loss);
    sec_put_real(top, "valid_accuracy", accuracy);
    if (t->data.solved)
        sec_put_integer(top, "solved_length", t->data.solved[0]),
            sec_put_integer(top, "solved_repeats", t->data.solved[1]);
    else
        sec_put_nothing(top, "solved_length");
    sec_put_real(top, "steps_per_second", speed(r));
    SEC_PRINT(text, "step %" PRId64 ": train loss %.5g", t->step, sec_trainer_loss(t));
    if (!isnan(loss)) SEC_APPEND(text, ", validation loss %.5g, accuracy %.1f%%", loss, 100 * accuracy);
    if (t->data.solved) SEC_APPEND(text, ", solved length %" PRId64, *t->data.solved);
    SEC_APPEND(text, ", %.4g steps/s", speed(r));
    if (t->data.classes)
        sec_put_text(top, "classes", "%s", t->data.classes), SEC_APPEND(text, "\nclasses: %s", t->data.classes);
    if (t->config.fidelity) add_fidelity(t, top, text, sizeof text);
    add_kernels(r, text, sizeof text);
    sec_put_curve(top, "loss_curve", t->history, 0, t->step - t->is_in_flight[t->model.layers - 1]);
    if (*r->saved) sec_put_text(top, "checkpoint", "%s", r->saved), SEC_APPEND(text, "\nsaved %s", r->saved);
    sec_put_text(top, "summary", "%s", text);
    r->report->brief = !r->settings->profile && !r->settings->verify_every;
    if (!r->settings->profile && verdict != SEC_FINDING)
        sec_add_tallies(r->report, &r->audit, t->device, t->config.devices);
    if (r->settings->profile) r->report->columns = columns, add_profile(r);
    if (r->settings->profile && !message) return;
    sec_result *result = sec_result_begin(r->report, "train");
    if (message) sec_put_text(result, "message", "%s", message);
    if (verdict == SEC_FINDING) sec_put_text(result, "diagnosis", t->has_crashed ? "crash" : "nonfinite");
    if (verdict == SEC_FINDING) sec_put_text(result, "replay", "%s", r->settings->training.command);
    if (t->incident.step) sec_put_incident(&r->settings->training, t, &t->incident, message, result);
    sec_result_add(r->report, result, verdict);
}

static int go(run *r) {
    double loss, accuracy;
    SEC_TRY(start(r));
    r->settings->listen(true);
    int status = train(r);
    if (!status) status = r->trainer.must_stop ? save_interrupted(r) : save(r, r->trainer.config.out);
    if (status == SEC_FOUND)
        return conclude(r, NAN, NAN, SEC_FINDING, sec_pool_print(&r->report->pool, "%s", sec_message())), 0;
    SEC_TRY(status);
    if (r->trainer.must_stop)
        return conclude(r, NAN, NAN, SEC_INCONCLUSIVE, "it was interrupted; --resume goes on from the checkpoint"), 0;
    r->settings->listen(false);
    if (r->trainer.ranks.rank) return r->report->judges_nothing = true, 0;
    SEC_TRY(sec_trainer_validate(&r->trainer, &loss, &accuracy));
    conclude(r, loss, accuracy, isfinite(loss) ? SEC_PASS : SEC_FINDING,
             isfinite(loss) ? NULL : "the validation loss is not finite");
    return 0;
}

int sec_run_train(const sec_train_settings *settings, sec_report *report) {
    run *r = SEC_NEW(&report->pool, run, 1);
    if (!r) return SEC_FAILED;
    r->settings = settings;
    r->report = report;
    r->saved_step = -1;
    r->audit.tap.visit = sec_audit_visit;
    int status = go(r);
    sec_trainer_close(&r->trainer);
    sec_audit_close(&r->audit);
    sec_overlay_close(&r->plugins);
    sec_checkpoint_close(&r->checkpoint);
    return status;
}
