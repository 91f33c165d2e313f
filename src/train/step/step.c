/* A training step: what its two schedules share. */
#include "core/random.h"
#include "train/trainer.h"

#include <inttypes.h>
#include <math.h>

enum { RECENT_STEPS = 50 };

/* With no module above it, a stage needs the one above to have run. */
bool sec_trainer_runs(const sec_trainer *t, int stage, int64_t step) {
    const uint64_t draw = sec_hash(sec_hash((uint64_t)t->config.data.seed, (uint64_t)step), (uint64_t)stage);
    if (sec_fraction(draw) >= t->config.update_probability) return false;
    return stage == t->model.layers - 1 || t->model.group_of[SEC_LAYER_DNI][stage] >= 0 ||
           sec_trainer_runs(t, stage + 1, step);
}

int sec_trainer_feed(sec_trainer *t, sec_replica *replica, int stage) {
    const int time = t->model.group_of[SEC_TIME_DNI][stage], layer = t->model.group_of[SEC_LAYER_DNI][stage];
    SEC_TRY(sec_stage_feed(&replica->net, stage, &t->compact, t->gain));
    if (time >= 0) SEC_TRY(sec_dni_module_feed(&replica->module[time], &t->window, (sec_dni_feeding){t->gain, t->config.dni_scale, false}));
    if (layer >= 0) SEC_TRY(sec_dni_module_feed(&replica->module[layer], &t->window, (sec_dni_feeding){t->gain, 1, t->is_pipelined}));
    return stage == 0 ? sec_optimizer_gather(&replica->optimizer[0], t->rows) : 0;
}

int sec_trainer_measure(sec_trainer *t, int r, int b) {
    const int status = sec_optimizer_measure(&t->replica[r].optimizer[b], t->config.guard);
    return status == SEC_FOUND ? sec_trainer_not_finite(t, "clipped gradient of ", &t->model.group[b], t->calling_step)
                               : status;
}

/* A built-in update is finite if the square of the gradient is, and the step is less than the rounding of the largest
 * number. Any other is made with care. */
int sec_trainer_update(sec_trainer *t, int b, double limit, double norm) {
    const sec_dtype_info *type = sec_dtype(t->model.dtype);
    const double step = fmax(t->config.lr, t->config.dni_lr) * fmax(norm, 1), margin = 1e4;
    const bool is_safe = norm * margin < sqrt(type->max) && step * margin < type->max * type->eps;
    t->updates[b]++;
    for (int r = 0; r < t->replicas; r++) {
        sec_optimizer *o = &t->replica[r].optimizer[b];
        const bool is_careful = t->config.guard && (!is_safe || o->update->adapter || o->clip->adapter);
        const int status = sec_optimizer_apply(o, limit, t->updates[b], is_careful);
        if (status == SEC_FOUND) return sec_trainer_not_finite(t, "update of ", &t->model.group[b], t->calling_step);
        SEC_TRY(status);
    }
    return 0;
}

/* A window with no target repeats the loss before it, or at first has that of guessing. */
int sec_trainer_record(sec_trainer *t, int64_t step, double loss, double targets) {
    if (t->config.guard && !isfinite(loss)) return sec_trainer_not_finite(t, "loss", NULL, step);
    t->history[step] = targets                   ? loss / targets
                       : step                    ? t->history[step - 1]
                       : t->model.form.is_binary ? (double)t->model.form.classes * M_LN2
                                                 : log((double)t->model.form.classes);
    return 0;
}

static void compact(sec_trainer *t) {
    const int64_t rows = t->window.steps * t->window.lanes;
    int32_t used = 0;
    for (int64_t n = 0; n < rows; n++) {
        int32_t *place = &t->place_of[(int64_t)t->window.inputs[n]];
        if (!*place) t->rows[used] = t->window.inputs[n], *place = ++used;
        t->compact.inputs[n] = *place - 1;
    }
    for (int64_t n = 0; n < rows; n++)
        if (n < used)
            t->place_of[(int64_t)t->rows[n]] = 0;
        else
            t->rows[n] = (double)t->model.form.symbols;
}

/* The curriculum hears of a loss two steps later, when it is there under either schedule. */
static int take_step(sec_trainer *t) {
    double targets = 0;
    SEC_TRY(sec_grow((void *)&t->history, t->step, sizeof *t->history));
    if (t->step >= 2) sec_dataset_hear(&t->data, t->history[t->step - 2]);
    sec_dataset_next(&t->data, &t->window);
    for (int64_t n = 0; n < t->window.steps * t->window.lanes; n++) targets += t->window.mask[n];
    if (t->rows) compact(t);
    const bool is_probed = t->config.fidelity && (t->step + 1) % t->config.fidelity_every == 0;
    if (is_probed) SEC_TRY(sec_probe_look_ahead(t));
    t->calling_step = t->step;
    SEC_TRY((t->is_pipelined ? sec_pipeline_step : sec_lockstep)(t, targets));
    t->step++;
    return is_probed ? sec_probe_compare(t) : 0;
}

/* A kernel that fails is a finding, as it is in a check. */
static int blame(sec_trainer *t, int status) {
    const sec_plugin_call *failed = t->overlay.watch.failed_call;
    sec_finding finding;
    if (status == SEC_UNSUPPORTED)
        return SEC_FAIL("a kernel declined its case at step %" PRId64 ": %s", t->calling_step + 1, sec_message());
    if (status != SEC_KERNEL_ERROR && status != SEC_FAULTED) return status;
    t->has_crashed = true;
    if (failed) {
        sec_found(&finding, SEC_ERROR_CODE, -1, false, "%s", sec_message());
        sec_incident_init(&t->incident, &(sec_call_record){failed->graph, failed->node, .call_number = {0}},
                          failed->finding ? failed->finding : &finding, failed->node->step + 1);
        t->incident.pass = failed->pass;
        return SEC_STATUS(SEC_FOUND, "a plug-in failed");
    }
    return SEC_STATUS(SEC_FOUND, "a kernel failed at step %" PRId64 ": %s", t->calling_step + 1, sec_message());
}

int sec_trainer_step(sec_trainer *t) { return blame(t, take_step(t)); }

int sec_trainer_settle(sec_trainer *t) {
    for (int s = 0; s < t->model.layers; s++) SEC_TRY(blame(t, sec_pipeline_land(t, s)));
    for (int d = 0; d < t->devices; d++) SEC_TRY(blame(t, sec_device_finish(&t->device[d])));
    return 0;
}

int sec_trainer_tapped_step(sec_trainer *t, const sec_call_hook *tap) {
    SEC_TRY(sec_trainer_settle(t));
    t->hooks.call_hook = tap;
    int status = sec_trainer_step(t);
    if (!status) status = sec_trainer_settle(t);
    t->hooks.call_hook = NULL;
    return status;
}

double sec_trainer_loss(const sec_trainer *t) {
    const int64_t known = t->step - t->is_in_flight[SEC_MAX(t->model.layers - 1, 0)],
                  recent = SEC_MIN(known, SEC_MAX(1, SEC_MIN(known / 10, RECENT_STEPS)));
    double sum = 0;
    for (int64_t step = known - recent; step < known; step++) sum += t->history[step];
    return recent ? sum / (double)recent : NAN;
}
