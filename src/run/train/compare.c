/* In lock step, every op of the two sides is compared on the same inputs. Running free, the sides drift apart, and
 * their drift is measured against that of a third trainer, whose weights were nudged by one unit in the last place. */
#include "run/train/compare.h"

#include "core/text.h"
#include "run/common/backends.h"
#include "run/train/curve.h"
#include "run/train/incident.h"
#include "run/train/tallies.h"
#include "store/replace.h"
#include "train/compare_step.h"
#include "train/drift.h"
#include "train/save_restore.h"
#include "train/state/device_list.h"

#include <inttypes.h>
#include <math.h>

/* Sides that drift this many times as far as the nudged trainer has so far are run again in lock step, which
 * decides. */
static const double SUSPICIOUS_DRIFT_RATIO = 30;

enum { DEFAULT_STEPS = 20 };

typedef struct {
    const sec_compare_settings *settings;
    const char *const *devices; /* by side */
    sec_report *report;
    char summary[4096];

    sec_checkpoint resumed; /* all zero without --resume */
    sec_config config;
    sec_plugin_set plugins; /* side B's */

    sec_trainer *trainer[SEC_SIDES];
    sec_trainer *nudged; /* when running free */
    sec_step_comparison comparison;
} compare_job;

/* What running free has shown. */
typedef struct {
    int64_t steps;           /* that all trainers have taken in this run */
    double *drift;           /* after each: of B from A */
    double *nudge_drift;     /* after each: of the nudged trainer from the side that it copies */
    int64_t suspicious_step; /* the earliest at which the drift was too large, counted from 1; or 0 */
} free_run;

/* Opens a trainer as a side has it. A side that lacks the dtype asked for, as `ref` lacks f32, takes its own. */
static int open_trainer(compare_job *job, sec_side side, sec_trainer **trainer) {
    sec_config config = job->config;
    config.devices = job->devices[side];
    config.takes_own_dtype = true;

    /* The calls of the two sides are compared one by one, so A makes those that B does. */
    if (side == SEC_SIDE_A) {
        config.spans = sec_trainer_setup_of(job->trainer[SEC_SIDE_B]).lstm_calls;
        config.calls_each_span = true;
    }

    const sec_plugin_set *plugins = side == SEC_SIDE_B ? &job->plugins : NULL;
    SEC_TRY(sec_trainer_open(trainer, &config, sec_backends, NULL, plugins));
    return job->settings->training.resume ? sec_trainer_restore(*trainer, &job->resumed) : 0;
}

static int open_sides(compare_job *job) {
    SEC_TRY(open_trainer(job, SEC_SIDE_B, &job->trainer[SEC_SIDE_B]));
    return open_trainer(job, SEC_SIDE_A, &job->trainer[SEC_SIDE_A]);
}

static void close_trainers(compare_job *job) {
    for (int side = 0; side < SEC_SIDES; side++) {
        sec_trainer_close(job->trainer[side]);
        job->trainer[side] = NULL;
    }
    sec_trainer_close(job->nudged);
    job->nudged = NULL;
}

static bool has_finding(const compare_job *job) {
    return job->report->count[SEC_FINDING] > 0;
}

/* Appends the start of a sentence about the two sides to the summary. */
static void name_sides(compare_job *job) {
    SEC_APPEND(job->summary, "%s and %s ", job->devices[SEC_SIDE_A], job->devices[SEC_SIDE_B]);
}

/* Adds the result for the SEC_FOUND that a trainer of a side has just returned. */
static void add_finding(compare_job *job, const sec_trainer *trainer, sec_side side) {
    const sec_incident *incident = sec_trainer_incident(trainer);

    sec_result *result = sec_result_begin(job->report, incident ? incident->op : "compare");
    sec_put_text(result, "side", "%s", side == SEC_SIDE_A ? "A" : "B");
    sec_put_real(result, "resolution", INFINITY);
    sec_put_text(result, "message", "%s", sec_message());
    sec_put_training_fault(result, &job->settings->training, trainer, NULL);
    sec_result_add(job->report, result, SEC_FINDING);

    name_sides(job);
    SEC_APPEND(job->summary, "diverge at step %" PRId64, incident ? incident->step : sec_trainer_steps(trainer) + 1);
}

/* Adds the results of a run in lock step that has found nothing. */
static void add_agreement(compare_job *job, int64_t steps) {
    const sec_step_comparison *comparison = &job->comparison;
    for (int side = 0; side < SEC_SIDES; side++)
        sec_add_tallies(job->report, &comparison->audit[side], job->trainer[side]);

    const bool have_differed = isfinite(comparison->resolution);
    sec_result *result = sec_result_begin(job->report, "reduced gradients");
    sec_put_real(result, "resolution", have_differed ? comparison->resolution : 0);
    sec_put_real(result, "share", comparison->bound_fraction);
    if (have_differed)
        sec_put_text(result, "_detail", "resolution %.0e", comparison->resolution);
    else
        sec_put_text(result, "_detail", "the same bits");
    sec_result_add(job->report, result, SEC_PASS);

    const bool is_all_judged = job->report->count[SEC_INCONCLUSIVE] == 0;
    name_sides(job);
    SEC_APPEND(job->summary, "agree in %" PRId64 " steps, %s", steps,
               is_all_judged ? "op by op" : "as far as they could be judged");
}

/* Compares the open sides in lock step until they have taken `last_step` steps, and adds the results. */
static int compare_in_lock_step(compare_job *job, int64_t last_step) {
    sec_trainer *a = job->trainer[SEC_SIDE_A];
    sec_step_comparison_open(&job->comparison, a, job->trainer[SEC_SIDE_B]);

    while (sec_trainer_steps(a) < last_step) {
        sec_side faulty_side;
        const int status = sec_compare_step(&job->comparison, &faulty_side);
        job->settings->progress(sec_trainer_steps(a), last_step, status || sec_trainer_steps(a) == last_step);

        if (status == SEC_FOUND) {
            add_finding(job, job->trainer[faulty_side], faulty_side);
            return 0;
        }
        if (status) return status;
    }

    add_agreement(job, last_step - job->resumed.step);
    return 0;
}

static int run_in_lock_step(compare_job *job) {
    SEC_TRY(open_sides(job));
    const int status = compare_in_lock_step(job, job->config.steps);

    const sec_trainer *a = job->trainer[SEC_SIDE_A];
    const sec_loss_history losses = sec_trainer_losses(a);
    sec_put_curve(&job->report->top, "loss_curve", (sec_curve){.values = losses.values, .count = losses.count});
    sec_put_integer(&job->report->top, "steps", sec_trainer_steps(a));
    return status;
}

/* Returns the side with the coarser dtype, whose rounding is what drives the two apart; or A, if they have the same. */
static sec_side coarser_side(const compare_job *job) {
    const secant_dtype a = sec_trainer_setup_of(job->trainer[SEC_SIDE_A]).config->dtype;
    const secant_dtype b = sec_trainer_setup_of(job->trainer[SEC_SIDE_B]).config->dtype;
    return a == SECANT_F64 && b == SECANT_F32 ? SEC_SIDE_B : SEC_SIDE_A;
}

/* Takes a step of one trainer. On SEC_FOUND, it has added the finding for `side`. */
static int step_freely(compare_job *job, sec_trainer *trainer, sec_side side) {
    const int status = sec_trainer_whole_step(trainer, NULL);
    if (status == SEC_FOUND) add_finding(job, trainer, side);
    return status;
}

/* Trains both sides and a nudged copy of one, and measures the drift after each step. On SEC_FOUND, it has added the
 * finding. */
static int measure_drift(compare_job *job, free_run *run) {
    SEC_TRY(open_sides(job));
    sec_trainer *a = job->trainer[SEC_SIDE_A];
    sec_trainer *b = job->trainer[SEC_SIDE_B];

    const sec_side copied_side = coarser_side(job);
    SEC_TRY(open_trainer(job, copied_side, &job->nudged));
    SEC_TRY(sec_trainer_nudge_weights(job->nudged));

    double largest_nudge_drift = 0;
    for (int64_t step = job->resumed.step + 1; step <= job->config.steps; step++) {
        SEC_TRY(step_freely(job, a, SEC_SIDE_A));
        SEC_TRY(step_freely(job, b, SEC_SIDE_B));
        SEC_TRY(step_freely(job, job->nudged, copied_side));

        double *drift = &run->drift[run->steps];
        double *nudge_drift = &run->nudge_drift[run->steps];
        SEC_TRY(sec_trainer_drift(a, b, drift));
        SEC_TRY(sec_trainer_drift(job->trainer[copied_side], job->nudged, nudge_drift));
        run->steps++;

        largest_nudge_drift = fmax(largest_nudge_drift, *nudge_drift);
        const bool is_explained = *drift <= SUSPICIOUS_DRIFT_RATIO * largest_nudge_drift;
        if (!is_explained && run->suspicious_step == 0) run->suspicious_step = step;

        job->settings->progress(step, job->config.steps, step == job->config.steps);
    }
    return 0;
}

/* Starts both sides afresh, and compares them in lock step up to the step at which their drift was too large. */
static int examine_suspicious_drift(compare_job *job, int64_t step) {
    SEC_APPEND(job->summary,
               "by step %" PRId64 " they diverge further than a nudge explains, so they ran again in lock step:\n",
               step);

    close_trainers(job);
    SEC_TRY(open_sides(job));
    SEC_TRY(compare_in_lock_step(job, step));

    if (!has_finding(job)) SEC_APPEND(job->summary, "\nso it is chaos, such as a kink that only one side crossed");
    return 0;
}

static void add_final_drift(sec_report *report, const free_run *run) {
    const double drift = run->drift[run->steps - 1];
    const double nudge_drift = run->nudge_drift[run->steps - 1];

    sec_result *result = sec_result_begin(report, "drift");
    sec_put_real(result, "resolution", SUSPICIOUS_DRIFT_RATIO * nudge_drift);
    sec_put_text(result, "_detail", "%.1e between the two, %.1e from a nudge", drift, nudge_drift);
    sec_result_add(report, result, SEC_PASS);
}

static int run_free(compare_job *job) {
    sec_report *report = job->report;
    const int64_t steps_before = job->resumed.step;

    free_run run = {
        .drift = SEC_NEW(&report->pool, double, job->config.steps - steps_before),
        .nudge_drift = SEC_NEW(&report->pool, double, job->config.steps - steps_before),
    };
    if (!run.drift || !run.nudge_drift) return SEC_FAILED;

    const int status = measure_drift(job, &run);
    if (status && status != SEC_FOUND) return status;

    const sec_curve losses = {
        .values = sec_trainer_losses(job->trainer[SEC_SIDE_A]).values,
        .count = steps_before + run.steps,
    };
    const sec_curve drift = {.values = run.drift, .count = run.steps, .steps_before = steps_before};
    const sec_curve nudge_drift = {.values = run.nudge_drift, .count = run.steps, .steps_before = steps_before};
    sec_put_integer(&report->top, "steps", steps_before + run.steps);
    sec_put_curve(&report->top, "loss_curve", losses);
    sec_put_curve(&report->top, "drift", drift);
    sec_put_curve(&report->top, "nudge_drift", nudge_drift);
    if (has_finding(job)) return 0;

    sec_append_drift_chart(job->summary, sizeof job->summary, drift, nudge_drift);
    if (run.suspicious_step > 0) {
        SEC_TRY(examine_suspicious_drift(job, run.suspicious_step));
    } else {
        name_sides(job);
        SEC_APPEND(job->summary, "drift apart as rounding alone would take them");
    }

    if (!has_finding(job)) add_final_drift(report, &run);
    return 0;
}

int sec_compare_check_flags(const sec_training_flags *flags) {
    static const struct {
        size_t offset; /* of the option's field in sec_config */
        const char *flag_and_reason;
    } refused[] = {
        {offsetof(sec_config, devices), "--devices: A and B are the devices"},
        {offsetof(sec_config, out), "--out: it writes no checkpoint"},
        {offsetof(sec_config, save_every), "--save-every: it writes no checkpoint"},
        {offsetof(sec_config, fidelity), "--fidelity"},
        {offsetof(sec_config, guard), "--guard: it always looks for NaN"},
    };

    for (int k = 0; k < SEC_COUNT(refused); k++)
        if (sec_config_is_given(flags->given, refused[k].offset))
            return SEC_FAIL("compare does not take %s", refused[k].flag_and_reason);
    return 0;
}

/* Fills in the configuration that the sides share. Of a resumed run, it drops the settings that say how that was
 * run. */
static int configure(compare_job *job) {
    const sec_training_flags *flags = &job->settings->training;
    sec_config *config = &job->config;
    SEC_TRY(sec_training_config(flags, &job->resumed, config, &job->report->pool));

    const int64_t steps_before = job->resumed.step;
    if (!sec_config_is_given(flags->given, offsetof(sec_config, steps))) config->steps = steps_before + DEFAULT_STEPS;
    if (config->steps <= steps_before)
        return SEC_FAIL("--steps %" PRId64 " leaves no step to compare after step %" PRId64, config->steps,
                        steps_before);

    if (!sec_config_is_given(flags->given, offsetof(sec_config, threads))) config->threads = 0;

    /* The side with more devices is to work as a wavefront. If that is A, which follows B, then B must not be spanwise.
     */
    const int devices_of_a = sec_count_device_names(job->devices[SEC_SIDE_A]);
    const int devices_of_b = sec_count_device_names(job->devices[SEC_SIDE_B]);
    if (config->spans == 0) config->spans = sec_config_spans(config, SEC_MAX(devices_of_a, devices_of_b));
    config->calls_each_span = devices_of_a > devices_of_b;

    config->out = NULL;
    config->save_every = 0;
    config->fidelity = false;
    config->guard = true;
    return sec_config_check(config);
}

static int compare_and_report(compare_job *job) {
    const sec_training_flags *flags = &job->settings->training;
    SEC_TRY(sec_compare_check_flags(flags));
    if (flags->save) SEC_TRY(sec_can_replace(flags->save, 0));
    SEC_TRY(configure(job));

    job->plugins.watch.always_uses_harness = true;
    SEC_TRY(sec_training_plugins(flags, &job->plugins));

    SEC_TRY(job->settings->free ? run_free(job) : run_in_lock_step(job));

    for (int side = 0; side < SEC_SIDES; side++) {
        const char *note = sec_trainer_setup_of(job->trainer[side]).device->note;
        const bool repeats_first = side > 0 && strcmp(job->devices[side], job->devices[0]) == 0;
        if (*note && !repeats_first) SEC_APPEND(job->summary, "\n%s ran on %s", job->devices[side], note);
    }
    sec_put_text(&job->report->top, "summary", "%s", job->summary);
    return 0;
}

int sec_run_compare(const sec_compare_settings *settings, const char *const devices[2], sec_report *report) {
    static const char *const qualifiers[] = {"dtype", "device", NULL};

    compare_job *job = SEC_NEW(&report->pool, compare_job, 1);
    if (!job) return SEC_FAILED;
    job->settings = settings;
    job->devices = devices;
    job->report = report;
    report->qualifiers = qualifiers;

    const int status = compare_and_report(job);

    sec_step_comparison_close(&job->comparison);
    close_trainers(job);
    sec_plugin_set_close(&job->plugins);
    sec_checkpoint_close(&job->resumed);
    return status;
}
