/* Starts a training run, takes its steps, and ends it. */
#include "run/train/train.h"

#include "core/clock.h"
#include "core/shortage.h"
#include "run/common/backends.h"
#include "run/common/series.h"
#include "run/train/output.h"
#include "run/train/train_result.h"
#include "store/replace.h"
#include "train/kernel_usage.h"
#include "train/save_restore.h"

#include <inttypes.h>
#include <math.h>

/* A profile leaves out this many steps at the start, in which libraries load and graphs are captured. */
enum { WARM_UP_STEPS = 3 };

typedef struct {
    const sec_train_settings *settings;
    sec_report *report;

    sec_checkpoint resumed; /* all zero without --resume */
    sec_plugin_set plugins;
    sec_trainer *trainer;
    sec_trainer_setup setup;
    sec_audit audit;

    int64_t starting_step;    /* the steps that had been taken before this run */
    int64_t untimed_steps;    /* those, and the steps of a profile's warm-up once it is over */
    double seconds;           /* of the steps since */
    sec_timed_steps profiled; /* those of a profile, once it has ended before the run; otherwise none */
    sec_fidelity shown_sums;  /* of fidelity, when progress was last shown */
    sec_training_output output;
    sec_loss_plot plot;
} training_run;

/* Fits a configuration to the checkpoint that it resumes. Without --out, the run goes on in that checkpoint's own file
 * or series, wherever that lies now. */
static int adapt_to_checkpoint(training_run *run, sec_config *config) {
    const sec_training_flags *flags = &run->settings->training;
    const int64_t step = run->resumed.step;

    if (!sec_config_is_given(flags->given, offsetof(sec_config, out))) {
        config->out = sec_resumed_series(config->out, flags->resume, step, &run->report->pool);
        if (!config->out) return SEC_FAILED;
    }

    if (config->steps < step)
        return SEC_FAIL("--steps %" PRId64 " is before step %" PRId64 ", where %s stands", config->steps, step,
                        flags->resume);
    return 0;
}

static int start(training_run *run) {
    const sec_train_settings *settings = run->settings;
    const sec_training_flags *flags = &settings->training;

    sec_config config;
    SEC_TRY(sec_training_config(flags, &run->resumed, &config, &run->report->pool));
    if (flags->resume) SEC_TRY(adapt_to_checkpoint(run, &config));
    SEC_TRY(sec_config_check(&config));
    if (flags->save) SEC_TRY(sec_can_replace(flags->save, 0));

    SEC_TRY(sec_loss_plot_open(&run->plot, &settings->plot_with, &run->report->pool));

    run->plugins.watch.always_uses_harness = settings->verify_every > 0;
    SEC_TRY(sec_training_plugins(flags, &run->plugins));

    SEC_TRY(sec_trainer_open(&run->trainer, &config, sec_backends, &settings->ranks, &run->plugins));
    if (flags->resume) SEC_TRY(sec_trainer_restore(run->trainer, &run->resumed));
    run->setup = sec_trainer_setup_of(run->trainer);
    run->starting_step = sec_trainer_steps(run->trainer);
    run->untimed_steps = run->starting_step;

    /* The devices may still be clearing their memory, which is no part of the first step. */
    SEC_TRY(sec_trainer_synchronize(run->trainer));

    if (sec_shortages() > 0) return SEC_FAIL("out of memory");
    if (settings->profile) sec_trainer_start_profile(run->trainer);
    return sec_open_training_output(run->trainer, &run->output);
}

static bool has_more_steps(const training_run *run) {
    return sec_trainer_steps(run->trainer) < run->setup.config->steps && !sec_trainer_must_stop(run->trainer);
}

/* Returns whether the next step is to be verified. The last one is, so that a run that is shorter than the interval is
 * not left unchecked. */
static bool is_next_step_verified(const training_run *run) {
    const int64_t interval = run->settings->verify_every;
    const int64_t next = sec_trainer_steps(run->trainer) + 1;
    return interval > 0 && (next % interval == 0 || next >= run->setup.config->steps);
}

static int take_step(training_run *run) {
    if (*run->settings->stop) sec_trainer_request_stop(run->trainer);

    if (is_next_step_verified(run))
        SEC_TRY(sec_trainer_audited_step(run->trainer, &run->audit));
    else
        SEC_TRY(sec_trainer_step(run->trainer));

    return has_more_steps(run) ? 0 : sec_trainer_synchronize(run->trainer);
}

/* Restarts the clocks at the end of a profile's warm-up, provided that at least as many steps are still to come. */
static void end_warm_up_if_due(training_run *run) {
    const int64_t step = sec_trainer_steps(run->trainer);
    const bool is_due = step == run->starting_step + WARM_UP_STEPS && step != run->untimed_steps;
    if (!is_due || run->setup.config->steps < step + WARM_UP_STEPS || run->profiled.steps > 0) return;

    sec_trainer_start_profile(run->trainer);
    run->untimed_steps = step;
    run->seconds = 0;
}

static sec_timed_steps timed_steps(const training_run *run) {
    return (sec_timed_steps){.steps = sec_trainer_steps(run->trainer) - run->untimed_steps, .seconds = run->seconds};
}

/* A profile runs each call alone. So that it can tell how long several devices wait for each other, it leaves them the
 * second half of the steps to run as usual. */
static int end_profile_if_due(training_run *run) {
    const int64_t step = sec_trainer_steps(run->trainer);
    const int64_t steps_left = run->setup.config->steps - step;
    const bool is_due = steps_left > 0 && steps_left <= timed_steps(run).steps;
    if (!is_due || run->setup.devices == 1 || run->profiled.steps > 0) return 0;

    sec_trainer_stop_profile(run->trainer);
    run->profiled = timed_steps(run);
    run->untimed_steps = step;
    run->seconds = 0;
    return sec_trainer_synchronize(run->trainer);
}

static void show_progress(training_run *run, bool is_last) {
    const double loss = sec_trainer_recent_loss(run->trainer);
    if (run->setup.rank != 0 || (isnan(loss) && !is_last)) return;

    const sec_config *config = run->setup.config;
    const int64_t *solved = run->setup.data->solved;
    const double steps_per_second = sec_steps_per_second(timed_steps(run));
    const sec_fidelity sums = sec_trainer_fidelity(run->trainer);

    const sec_progress progress = {
        .step = sec_trainer_steps(run->trainer),
        .steps = config->steps,
        .is_last = is_last,
        .loss = loss,
        .steps_per_second = steps_per_second,
        .targets_per_second = steps_per_second * (double)(config->data.unroll * config->data.batch),
        .has_curriculum = solved != NULL,
        .solved_length = solved ? solved[SEC_SOLVED_LENGTH] : 0,
        .fidelity = sec_fidelity_means(&sums, &run->shown_sums),
    };
    if (run->settings->progress(&progress)) run->shown_sums = sums;
}

/* A run that goes on may be killed before its report, so its warnings are given at once too. */
static int save_on_the_way(training_run *run) {
    const char *new_warnings = run->output.warnings + strlen(run->output.warnings);
    SEC_TRY(sec_save_training_output(run->trainer, &run->output));

    if (*new_warnings && has_more_steps(run)) run->settings->warn(new_warnings + strspn(new_warnings, "\n"));
    return 0;
}

/* Takes all steps, or those before a signal, and saves where the run then stands. */
static int train(training_run *run) {
    const int64_t save_every = run->setup.config->save_every;

    while (has_more_steps(run)) {
        const double start_time = sec_now();
        int status = take_step(run);
        run->seconds += sec_now() - start_time;
        if (run->settings->profile) end_warm_up_if_due(run);
        if (run->settings->profile && !status) status = end_profile_if_due(run);

        const bool is_save_due = save_every > 0 && sec_trainer_steps(run->trainer) % save_every == 0;
        if (!status && is_save_due) status = save_on_the_way(run);

        show_progress(run, status || !has_more_steps(run));
        if (status) return status;
    }

    if (sec_trainer_must_stop(run->trainer)) return sec_save_interrupted_training(run->trainer, &run->output);
    return sec_save_training_output(run->trainer, &run->output);
}

static int conclude(training_run *run, sec_verdict verdict, const char *message, sec_validation validation) {
    const sec_training_outcome outcome = {
        .flags = &run->settings->training,
        .trainer = run->trainer,
        .audit = run->settings->verify_every > 0 ? &run->audit : NULL,
        .has_profile = run->settings->profile,
        .profiled = run->profiled,
        .plot = run->settings->plot || run->plot.count > 1 ? &run->plot : NULL,
        .verdict = verdict,
        .message = message,
        .validation = validation,
        .timed = timed_steps(run),
        .checkpoint = run->output.path,
        .warnings = run->output.warnings,
    };
    return sec_report_training(run->report, &outcome);
}

static int train_and_report(training_run *run) {
    SEC_TRY(start(run));

    run->settings->listen(true);
    const int status = train(run);

    sec_validation validation = {.loss = NAN, .accuracy = NAN};
    if (status == SEC_FOUND)
        return conclude(run, SEC_FINDING, sec_pool_print(&run->report->pool, "%s", sec_message()), validation);
    if (status) return status;
    if (sec_trainer_must_stop(run->trainer))
        return conclude(run, SEC_INCONCLUSIVE, "it was interrupted; --resume goes on from the checkpoint", validation);

    /* All is saved, so a signal may end the process again. Only rank 0 validates and reports. */
    run->settings->listen(false);
    if (run->setup.rank != 0) {
        run->report->judges_nothing = true;
        return 0;
    }

    SEC_TRY(sec_trainer_validate(run->trainer, run->settings->validation_progress, &validation));
    if (!isfinite(validation.loss)) return conclude(run, SEC_FINDING, "the validation loss is not finite", validation);
    return conclude(run, SEC_PASS, NULL, validation);
}

int sec_run_train(const sec_train_settings *settings, sec_report *report) {
    training_run *run = SEC_NEW(&report->pool, training_run, 1);
    if (!run) return SEC_FAILED;
    run->settings = settings;
    run->report = report;

    const int status = train_and_report(run);

    sec_close_training_output(&run->output);
    sec_trainer_close(run->trainer);
    sec_audit_close(&run->audit);
    sec_plugin_set_close(&run->plugins);
    sec_checkpoint_close(&run->resumed);
    return status;
}
