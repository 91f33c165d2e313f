/* Puts the trainer together from its state, the step, and the probes of fidelity. */
#include "train/trainer.h"

#include "core/text.h"
#include "train/state/kernel_failure.h"
#include "train/step/step.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The recent loss is the mean of the last tenth of the steps, but of no more than RECENT_STEPS. */
enum { RECENT_DIVISOR = 10, RECENT_STEPS = 50 };

struct sec_trainer {
    sec_trainer_state state;
    sec_fidelity_meter fidelity;
};

int sec_trainer_open(sec_trainer **trainer, const sec_config *config, const sec_backend *const *backends,
                     const sec_ranks *ranks, const sec_plugin_set *plugins) {
    *trainer = calloc(1, sizeof **trainer);
    if (!*trainer) return SEC_FAIL("out of memory");

    const int status = sec_trainer_state_open(&(*trainer)->state, config, backends, ranks, plugins);
    if (status) {
        sec_trainer_close(*trainer);
        *trainer = NULL;
    }
    return status;
}

void sec_trainer_close(sec_trainer *trainer) {
    if (!trainer) return;

    /* A device that has failed fails again while it is closed, which would replace the message. */
    char message[SEC_MESSAGE_SIZE];
    SEC_PRINT(message, "%s", sec_message());

    sec_device_list_drain(&trainer->state.devices);
    sec_fidelity_meter_close(&trainer->fidelity);
    sec_trainer_state_close(&trainer->state);
    free(trainer);

    sec_set_message("%s", message);
}

static int take_step(sec_trainer *trainer) {
    sec_trainer_state *state = &trainer->state;
    const bool is_probed = state->config.fidelity && (state->counts.step + 1) % state->config.fidelity_every == 0;

    SEC_TRY(sec_step_load_window(state));
    if (is_probed) SEC_TRY(sec_fidelity_before_step(&trainer->fidelity, state));
    SEC_TRY(sec_step_take(state));
    if (is_probed) SEC_TRY(sec_fidelity_after_step(&trainer->fidelity, state));
    return 0;
}

int sec_trainer_step(sec_trainer *trainer) {
    return sec_report_kernel_failure(&trainer->state, take_step(trainer));
}

int sec_trainer_synchronize(sec_trainer *trainer) {
    return sec_report_kernel_failure(&trainer->state, sec_step_synchronize(&trainer->state));
}

int sec_trainer_whole_step(sec_trainer *trainer, const sec_call_hook *hook) {
    SEC_TRY(sec_trainer_synchronize(trainer));

    trainer->state.hooks.call_hook = hook;
    int status = sec_trainer_step(trainer);
    if (!status) status = sec_trainer_synchronize(trainer);
    trainer->state.hooks.call_hook = NULL;
    return status;
}

int sec_trainer_audited_step(sec_trainer *trainer, sec_audit *audit) {
    sec_trainer_state *state = &trainer->state;

    sec_audit_clear(audit);
    const sec_call_hook hook = sec_audit_hook(audit);
    SEC_TRY(sec_trainer_whole_step(trainer, &hook));

    const int status = sec_audit_judge(audit, state->counts.step, &state->fault.incident, NULL);
    if (status && status != SEC_FOUND) return status;

    /* If one rank has a finding, all must stop, or the others would wait for it in their next sum. */
    double ranks_with_finding = status == SEC_FOUND ? 1 : 0;
    SEC_TRY(sec_ranks_sum(&state->ranks, &ranks_with_finding, SECANT_F64, 1));
    if (status == SEC_FOUND || ranks_with_finding == 0) return status;

    return SEC_STATUS(SEC_FOUND, "a call of another rank does not match its reference at step %" PRId64,
                      state->counts.step);
}

void sec_trainer_request_stop(sec_trainer *trainer) {
    trainer->state.stop.is_requested = true;
}

sec_trainer_setup sec_trainer_setup_of(const sec_trainer *trainer) {
    const sec_trainer_state *state = &trainer->state;
    return (sec_trainer_setup){
        .config = &state->config,
        .data = &state->data,
        .device = &state->devices.device[0],
        .devices = state->devices.count,
        .rank = state->ranks.rank,
        .replicas = state->replicas,
        .lstm_calls = state->replica[0].net.lstm_calls,
    };
}

int64_t sec_trainer_steps(const sec_trainer *trainer) {
    return trainer->state.counts.step;
}

bool sec_trainer_must_stop(const sec_trainer *trainer) {
    return trainer->state.stop.is_agreed;
}

sec_loss_history sec_trainer_losses(const sec_trainer *trainer) {
    const sec_step_counts *counts = &trainer->state.counts;

    /* A synchronous step that fails in its update has a loss, but is not counted. */
    return (sec_loss_history){.values = counts->losses, .count = SEC_MIN(counts->known_losses, counts->step)};
}

double sec_trainer_recent_loss(const sec_trainer *trainer) {
    const sec_loss_history losses = sec_trainer_losses(trainer);
    if (losses.count == 0) return NAN;

    const int64_t recent = SEC_MAX(1, SEC_MIN(losses.count / RECENT_DIVISOR, RECENT_STEPS));
    double sum = 0;
    for (int64_t step = losses.count - recent; step < losses.count; step++) sum += losses.values[step];
    return sum / (double)recent;
}

sec_fidelity sec_trainer_fidelity(const sec_trainer *trainer) {
    return trainer->fidelity.sums;
}

const sec_incident *sec_trainer_incident(const sec_trainer *trainer) {
    const sec_incident *incident = &trainer->state.fault.incident;
    return incident->step ? incident : NULL;
}

bool sec_trainer_has_crashed(const sec_trainer *trainer) {
    return trainer->state.fault.is_crash;
}

sec_trainer_state *sec_trainer_state_of(sec_trainer *trainer) {
    return &trainer->state;
}
