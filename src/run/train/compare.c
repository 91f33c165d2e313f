#include "run/train/compare.h"

#include "core/text.h"
#include "run/common/backends.h"
#include "store/replace.h"
#include "train/compare_step.h"

#include <inttypes.h>
#include <math.h>

/* Free runs that part this many times further than a nudge takes them get a run in lock step, which decides. */
static const double SUSPICIOUS = 30;

enum { NUDGED = 2, DEFAULT_STEPS = 20 };

typedef struct {
    const sec_compare_settings *settings;
    const char *const *devices;
    sec_report *report;
    sec_checkpoint checkpoint;
    sec_config config;
    sec_plugin_set plugins;
    sec_trainer trainer[3];
    sec_pairing pairing;
    char summary[4096];
} job;

/* A side that lacks the dtype asked for, as `ref` lacks f32, takes its own. The plug-ins are B's. */
static int open_side(job *j, int side, sec_trainer *t) {
    sec_config config = j->config;
    config.devices = j->devices[side];
    config.takes_own_dtype = true;
    SEC_TRY(sec_trainer_open(t, &config, sec_backends, NULL, side == SEC_B ? &j->plugins : NULL));
    return j->settings->training.resume ? sec_checkpoint_restore(&j->checkpoint, t) : 0;
}

static void close_sides(job *j) {
    for (int k = 0; k < SEC_COUNT(j->trainer); k++)
        sec_trainer_close(&j->trainer[k]), memset(&j->trainer[k], 0, sizeof *j->trainer);
}

static void add_finding(job *j, const sec_trainer *t, int side) {
    char lead[SEC_MESSAGE_SIZE];
    SEC_PRINT(lead, "%s", sec_message());
    sec_result *result = sec_result_begin(j->report, t->incident.step ? t->incident.op : "compare");
    sec_put_text(result, "side", "%c", "AB"[side]);
    sec_put_real(result, "resolution", INFINITY);
    sec_put_text(result, "message", "%s", lead);
    sec_put_text(result, "diagnosis", "%s", t->has_crashed ? "crash" : "nonfinite");
    sec_put_text(result, "replay", "%s", j->settings->training.command);
    if (t->incident.step) sec_put_incident(&j->settings->training, t, &t->incident, NULL, result);
    sec_result_add(j->report, result, SEC_FINDING);
    SEC_APPEND(j->summary, "%s and %s part at step %" PRId64, j->devices[SEC_A], j->devices[SEC_B],
               t->incident.step ? t->incident.step : t->step + 1);
}

static void add_agreement(job *j, int64_t steps) {
    const sec_pairing *p = &j->pairing;
    for (int side = SEC_A; side <= SEC_B; side++)
        sec_add_tallies(j->report, &p->side[side].audit, j->trainer[side].device, j->devices[side]);
    sec_result *result = sec_result_begin(j->report, "reduced gradients");
    sec_put_real(result, "resolution", isfinite(p->resolution) ? p->resolution : 0);
    sec_put_real(result, "share", p->share);
    sec_put_text(result, "_detail", isfinite(p->resolution) ? "resolution %.0e" : "the same bits", p->resolution);
    sec_result_add(j->report, result, SEC_PASS);
    SEC_APPEND(j->summary, "%s and %s agree in %" PRId64 " steps, %s", j->devices[SEC_A], j->devices[SEC_B], steps,
               j->report->count[SEC_INCONCLUSIVE] ? "as far as they could be judged" : "op by op");
}

static int lock_step(job *j, int64_t last) {
    sec_trainer *a = j->trainer;
    int status = 0, side = SEC_A;
    for (int k = SEC_A; k <= SEC_B; k++) SEC_TRY(open_side(j, k, &j->trainer[k]));
    const int64_t first = a->step;
    sec_pairing_open(&j->pairing, a, a + 1);
    while (!status && a->step < last) {
        status = sec_pairing_step(&j->pairing, &side);
        j->settings->progress(a->step, last, status || a->step == last);
    }
    if (status == SEC_FOUND) add_finding(j, &j->trainer[side], side);
    if (!status) add_agreement(j, last - first);
    if (!j->settings->free)
        sec_put_curve(&j->report->top, "loss_curve", a->history, 0, a->step),
            sec_put_integer(&j->report->top, "steps", a->step);
    return status == SEC_FOUND ? 0 : status;
}

/* The nudge goes to the side with the coarser dtype, whose rounding is what drives the two apart. */
static int drift_apart(job *j, double *drift, double *nudged, int64_t *taken, int64_t *suspect) {
    sec_trainer *t = j->trainer;
    double usual = 0;
    for (int k = SEC_A; k <= SEC_B; k++) SEC_TRY(open_side(j, k, &t[k]));
    const int coarse = t[SEC_A].model.dtype == SECANT_F64 && t[SEC_B].model.dtype == SECANT_F32;
    SEC_TRY(open_side(j, coarse, &t[NUDGED]));
    SEC_TRY(sec_nudge_weights(&t[NUDGED]));
    for (; t->step < j->config.steps; ++*taken) {
        const int64_t step = t->step + 1;
        for (int k = 0; k < SEC_COUNT(j->trainer); k++) {
            const int status = sec_trainer_tapped_step(&t[k], NULL);
            if (status == SEC_FOUND) return add_finding(j, &t[k], k == NUDGED ? coarse : k), 0;
            SEC_TRY(status);
        }
        SEC_TRY(sec_drift(&t[SEC_A], &t[SEC_B], &drift[*taken]));
        SEC_TRY(sec_drift(&t[coarse], &t[NUDGED], &nudged[*taken]));
        usual = fmax(usual, nudged[*taken]);
        if (!*suspect && !(drift[*taken] <= SUSPICIOUS * usual)) *suspect = step;
        j->settings->progress(step, j->config.steps, step == j->config.steps);
    }
    return 0;
}

static int run_free(job *j) {
    const int64_t first = j->checkpoint.step;
    double *drift = SEC_NEW(&j->report->pool, double, 2 * (j->config.steps - first)),
           *nudged = drift + (j->config.steps - first);
    int64_t taken = 0, suspect = 0;
    if (!drift) return SEC_FAILED;
    SEC_TRY(drift_apart(j, drift, nudged, &taken, &suspect));
    sec_put_integer(&j->report->top, "steps", first + taken);
    sec_put_curve(&j->report->top, "loss_curve", j->trainer->history, 0, first + taken);
    sec_put_curve(&j->report->top, "drift", drift, first, taken);
    sec_put_curve(&j->report->top, "nudge_drift", nudged, first, taken);
    if (j->report->count[SEC_FINDING]) return 0;
    sec_append_drift_chart(j->summary, sizeof j->summary, drift, nudged, first, taken);
    if (suspect) {
        SEC_APPEND(j->summary,
                   "by step %" PRId64 " they part further than a nudge explains, so they ran again in lock step:\n",
                   suspect);
        close_sides(j);
        SEC_TRY(lock_step(j, suspect));
        if (j->report->count[SEC_FINDING]) return 0;
        SEC_APPEND(j->summary, "\nso it is chaos, such as a kink that only one side crossed");
    } else {
        SEC_APPEND(j->summary, "%s and %s drift apart as rounding alone would take them", j->devices[SEC_A],
                   j->devices[SEC_B]);
    }
    sec_result *result = sec_result_begin(j->report, "drift");
    sec_put_real(result, "resolution", SUSPICIOUS * nudged[taken - 1]);
    sec_put_text(result, "_detail", "%.1e between the two, %.1e from a nudge", drift[taken - 1], nudged[taken - 1]);
    sec_result_add(j->report, result, SEC_PASS);
    return 0;
}

int sec_compare_check_flags(const sec_training_flags *flags) {
    static const struct {
        size_t offset;
        const char *why;
    } refused[] = {{offsetof(sec_config, devices), "--devices: A and B are the devices"},
                   {offsetof(sec_config, out), "--out: it writes no checkpoint"},
                   {offsetof(sec_config, save_every), "--save-every: it writes no checkpoint"},
                   {offsetof(sec_config, fidelity), "--fidelity"},
                   {offsetof(sec_config, guard), "--guard: it always looks for NaN"}};
    for (int k = 0; k < SEC_COUNT(refused); k++)
        if (sec_config_is_given(flags->given, refused[k].offset))
            return SEC_FAIL("compare does not take %s", refused[k].why);
    return 0;
}

static int go(job *j) {
    const sec_training_flags *flags = &j->settings->training;
    SEC_TRY(sec_compare_check_flags(flags));
    j->plugins.watch.always_uses_harness = true;
    if (flags->save) SEC_TRY(sec_can_replace(flags->save, 0));
    SEC_TRY(sec_training_config(flags, &j->checkpoint, &j->config, &j->report->pool));
    if (!sec_config_is_given(flags->given, offsetof(sec_config, steps)))
        j->config.steps = j->checkpoint.step + DEFAULT_STEPS;
    if (!sec_config_is_given(flags->given, offsetof(sec_config, threads))) j->config.threads = 0;
    if (j->config.steps <= j->checkpoint.step)
        return SEC_FAIL("--steps %" PRId64 " leaves no step to compare after step %" PRId64, j->config.steps,
                        j->checkpoint.step);
    j->config.out = NULL, j->config.save_every = 0, j->config.fidelity = false, j->config.guard = true;
    SEC_TRY(sec_config_check(&j->config));
    SEC_TRY(sec_training_plugins(flags, &j->plugins));
    SEC_TRY(j->settings->free ? run_free(j) : lock_step(j, j->config.steps));
    for (int side = SEC_A; side <= SEC_B; side++)
        if (*j->trainer[side].device->note)
            SEC_APPEND(j->summary, "\n%s ran on %s", j->devices[side], j->trainer[side].device->note);
    sec_put_text(&j->report->top, "summary", "%s", j->summary);
    return 0;
}

int sec_run_compare(const sec_compare_settings *settings, const char *const devices[2], sec_report *report) {
    static const char *const qualifiers[] = {"dtype", "device", NULL};
    job *j = SEC_NEW(&report->pool, job, 1);
    if (!j) return SEC_FAILED;
    j->settings = settings;
    j->devices = devices;
    j->report = report;
    report->qualifiers = qualifiers;
    const int status = go(j);
    sec_pairing_close(&j->pairing);
    close_sides(j);
    sec_plugin_set_close(&j->plugins);
    sec_checkpoint_close(&j->checkpoint);
    return status;
}
