/* Each fact about a run goes to two places: a field at the top of the report, and the summary for people. */
#include "run/train/train_result.h"

#include "core/text.h"
#include "run/common/json.h"
#include "run/train/curve.h"
#include "run/train/incident.h"
#include "run/train/tallies.h"
#include "train/kernel_usage.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

static const double MILLISECONDS_PER_SECOND = 1e3;

/* A run of no steps takes no time, which is not to be divided by. */
static const double SHORTEST_RUN_SECONDS = 1e-9;

typedef struct {
    sec_result *fields;
    char text[4 * PATH_MAX];
} run_summary;

double sec_steps_per_second(sec_timed_steps timed) {
    return timed.seconds > 0 ? (double)timed.steps / timed.seconds : 0;
}

static sec_timed_steps profiled_steps(const sec_training_outcome *outcome) {
    return outcome->profiled.steps > 0 ? outcome->profiled : outcome->timed;
}

/* Writes the summary's first line. */
static void summarize_scores(run_summary *summary, const sec_training_outcome *outcome) {
    const int64_t steps = sec_trainer_steps(outcome->trainer);
    const double train_loss = sec_trainer_recent_loss(outcome->trainer);
    sec_put_integer(summary->fields, "steps", steps);
    sec_put_real(summary->fields, "train_loss", train_loss);
    SEC_APPEND(summary->text, "step %" PRId64 ": train loss %.5g", steps, train_loss);

    const sec_validation *validation = &outcome->validation;
    sec_put_real(summary->fields, "valid_loss", validation->loss);
    sec_put_real(summary->fields, "valid_accuracy", validation->accuracy);
    if (!isnan(validation->loss))
        SEC_APPEND(summary->text, ", validation loss %.5g, accuracy %.1f%%", validation->loss,
                   100 * validation->accuracy);

    const int64_t *solved = sec_trainer_setup_of(outcome->trainer).data->solved;
    if (solved) {
        sec_put_integer(summary->fields, "solved_length", solved[SEC_SOLVED_LENGTH]);
        sec_put_integer(summary->fields, "solved_repeats", solved[SEC_SOLVED_REPEATS]);
        SEC_APPEND(summary->text, ", solved length %" PRId64, solved[SEC_SOLVED_LENGTH]);
    } else {
        sec_put_nothing(summary->fields, "solved_length");
    }

    const double speed = sec_steps_per_second(outcome->timed);
    sec_put_real(summary->fields, "steps_per_second", speed);
    SEC_APPEND(summary->text, ", %.4g steps/s", speed);
}

static void describe_similarity(run_summary *summary, const char *gradient, const sec_gradient_similarity *mean) {
    SEC_APPEND(summary->text, "\n%s against the full one: cosine %.3f, norm ratio %.3f, sign agreement %.3f", gradient,
               mean->cosine, mean->norm_ratio, mean->sign_agreement);
}

static void summarize_fidelity(run_summary *summary, const sec_trainer *trainer) {
    const sec_fidelity sums = sec_trainer_fidelity(trainer);
    const sec_fidelity means = sec_fidelity_means(&sums, &(sec_fidelity){0});

    sec_put_integer(summary->fields, "probes", means.probes);
    if (means.probes == 0) {
        SEC_APPEND(summary->text, "\nno step was probed for fidelity; lower --fidelity-every");
        return;
    }

    sec_put_real(summary->fields, "cosine", means.used.cosine);
    sec_put_real(summary->fields, "norm_ratio", means.used.norm_ratio);
    sec_put_real(summary->fields, "sign_agreement", means.used.sign_agreement);
    describe_similarity(summary, "the gradient in use", &means.used);

    sec_put_real(summary->fields, "truncated_cosine", means.truncated.cosine);
    sec_put_real(summary->fields, "truncated_norm_ratio", means.truncated.norm_ratio);
    sec_put_real(summary->fields, "truncated_sign_agreement", means.truncated.sign_agreement);
    describe_similarity(summary, "the truncated gradient", &means.truncated);
}

/* Says which kernel serves each op. People are told only if that is not always the device's own. */
static int summarize_kernels(run_summary *summary, sec_trainer *trainer, sec_pool *pool) {
    const sec_device *device = sec_trainer_setup_of(trainer).device;
    sec_kernel_in_use *kernels;
    int count;
    SEC_TRY(sec_trainer_kernels(trainer, pool, &kernels, &count));

    char list[4096] = "";
    bool are_all_own = true;
    for (int k = 0; k < count; k++) {
        SEC_APPEND(list, "%s%s=%s", k > 0 ? ", " : "", kernels[k].op, kernels[k].origin);
        if (strcmp(kernels[k].origin, device->backend->name) != 0) are_all_own = false;
    }

    sec_put_text(summary->fields, "kernels", "%s", list);
    if (!are_all_own) SEC_APPEND(summary->text, "\nkernels: %s", list);

    if (*device->note) {
        sec_put_text(summary->fields, "ran_on", "%s", device->note);
        SEC_APPEND(summary->text, "\nran on %s", device->note);
    }
    return 0;
}

/* A device is busy for as long as its calls took alone, and idle for the rest of a step in which they overlap. */
static int summarize_devices(run_summary *summary, const sec_training_outcome *outcome, sec_pool *pool) {
    const int devices = sec_trainer_setup_of(outcome->trainer).devices;
    sec_device_time *times = SEC_NEW(pool, sec_device_time, devices);
    if (!times) return SEC_FAILED;
    sec_trainer_device_times(outcome->trainer, times);

    const double step_ms = MILLISECONDS_PER_SECOND * outcome->timed.seconds / (double)outcome->timed.steps;
    json_t *list = json_array();
    for (int d = 0; d < devices; d++) {
        const double busy_ms = MILLISECONDS_PER_SECOND * times[d].seconds / (double)profiled_steps(outcome).steps;
        const double idle_ms = fmax(step_ms - busy_ms, 0);
        json_array_append_new(
            list, json_pack("{s:s, s:f, s:f}", "device", times[d].name, "busy_ms", busy_ms, "idle_ms", idle_ms));
        SEC_APPEND(summary->text, "\n%s is busy for %.3g ms of a step, and idle for %.3g ms", times[d].name, busy_ms,
                   idle_ms);
    }

    sec_put_json_value(summary->fields, "device_times", list);
    json_decref(list);
    return 0;
}

static int summarize(sec_report *report, const sec_training_outcome *outcome) {
    const sec_trainer_setup setup = sec_trainer_setup_of(outcome->trainer);
    run_summary summary = {.fields = &report->top};
    summarize_scores(&summary, outcome);

    if (setup.data->columns) {
        sec_put_text(summary.fields, "columns", "%s", setup.data->columns);
        SEC_APPEND(summary.text, "\ncolumns: %s", setup.data->columns);
    }
    if (setup.data->classes) {
        sec_put_text(summary.fields, "classes", "%s", setup.data->classes);
        SEC_APPEND(summary.text, "\nclasses: %s", setup.data->classes);
    }
    if (setup.config->fidelity) summarize_fidelity(&summary, outcome->trainer);
    SEC_TRY(summarize_kernels(&summary, outcome->trainer, &report->pool));
    if (outcome->has_profile && outcome->timed.steps > 0) SEC_TRY(summarize_devices(&summary, outcome, &report->pool));

    const sec_loss_history losses = sec_trainer_losses(outcome->trainer);
    sec_put_curve(summary.fields, "loss_curve", (sec_curve){.values = losses.values, .count = losses.count});
    if (outcome->plot) sec_append_loss_plot(summary.text, sizeof summary.text, outcome->plot, outcome->trainer);

    if (*outcome->checkpoint) {
        sec_put_text(summary.fields, "checkpoint", "%s", outcome->checkpoint);
        SEC_APPEND(summary.text, "\nsaved %s", outcome->checkpoint);
    }
    sec_put_text(summary.fields, "summary", "%s", summary.text);
    return 0;
}

static void add_profile_row(sec_report *report, const sec_profile_row *row, sec_timed_steps timed) {
    const double steps = (double)SEC_MAX(timed.steps, 1);
    const double seconds = row->forward_seconds + row->backward_seconds;

    sec_result *result = sec_result_begin(report, row->name);
    sec_put_text(result, "op", "%s", row->kernel.op);
    sec_put_text(result, "device", "%s", row->devices);
    sec_put_text(result, "kernel", "%s", row->kernel.origin);
    sec_put_real(result, "forward_ms", MILLISECONDS_PER_SECOND * row->forward_seconds / steps);
    if (row->has_backward) sec_put_real(result, "backward_ms", MILLISECONDS_PER_SECOND * row->backward_seconds / steps);
    sec_put_real(result, "percent", 100 * seconds / fmax(timed.seconds, SHORTEST_RUN_SECONDS));
    sec_result_add(report, result, SEC_PASS);
}

static int add_profile(sec_report *report, const sec_training_outcome *outcome) {
    static const char *const columns[] = {"op", "device", "kernel", "forward_ms", "backward_ms", "percent", NULL};
    report->columns = columns;

    sec_profile_row *rows;
    int count;
    SEC_TRY(sec_trainer_profile(outcome->trainer, &report->pool, &rows, &count));
    for (int k = 0; k < count; k++) add_profile_row(report, &rows[k], profiled_steps(outcome));
    return 0;
}

static void add_verdict(sec_report *report, const sec_training_outcome *outcome) {
    sec_result *result = sec_result_begin(report, "train");
    if (outcome->message) sec_put_text(result, "message", "%s", outcome->message);
    if (*outcome->warnings) sec_put_text(result, "warning", "%s", outcome->warnings);
    if (outcome->verdict == SEC_FINDING)
        sec_put_training_fault(result, outcome->flags, outcome->trainer, outcome->message);
    sec_result_add(report, result, outcome->verdict);
}

int sec_report_training(sec_report *report, const sec_training_outcome *outcome) {
    SEC_TRY(summarize(report, outcome));
    report->brief = !outcome->has_profile && !outcome->audit;

    if (outcome->has_profile)
        SEC_TRY(add_profile(report, outcome));
    else if (outcome->audit && outcome->verdict != SEC_FINDING)
        sec_add_tallies(report, outcome->audit, outcome->trainer);

    /* A profile is a table of its rows, in which a plain pass would be an empty line. */
    if (!outcome->has_profile || outcome->verdict != SEC_PASS || *outcome->warnings) add_verdict(report, outcome);
    return 0;
}
