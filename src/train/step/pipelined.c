/* The step for layers that are decoupled and spread over devices. A stage goes forward and back at once, on its
 * module's prediction, and is updated once the host has seen that all is finite. The host waits only for the stage that
 * it is about to give more work, so lower stages run a step ahead of higher ones. A module learns from the step before,
 * whose gradient is there by then. The order on each device is fixed, so the result does not depend on timing or on the
 * number of devices. */
#include "train/trainer.h"

#include <math.h>

static int measure(sec_trainer *t, int b) {
    t->is_due[b] = true;
    return sec_trainer_measure(t, 0, b);
}

/* Waits for the work that a stage was given, looks at what it sent back, and applies it. */
int sec_pipeline_land(sec_trainer *t, int s) {
    if (!t->is_in_flight[s]) return 0;
    t->is_in_flight[s] = false;
    t->calling_step = t->step - 1;
    SEC_TRY(sec_device_finish(t->replica->net.plan.device[s]));
    if (s == t->model.layers - 1)
        SEC_TRY(sec_trainer_record(t, t->step - 1, sec_readback_sum(&t->replica->losses), t->flying_targets));
    if (!sec_state_is_finite(t->replica, s)) return sec_trainer_not_finite(t, "recurrent state", NULL, t->step - 1);
    for (int applies = 0; applies < 2; applies++)
        for (int b = 0; b < t->model.groups; b++) {
            if (t->model.group[b].stage != s || !t->is_due[b]) continue;
            const double norm = sec_readback_sum(&t->replica->optimizer[b].norm);
            if (t->config.guard && !isfinite(norm))
                return sec_trainer_not_finite(t, "gradient of ", &t->model.group[b], t->step - 1);
            if (applies) SEC_TRY(sec_trainer_update(t, b, norm > t->config.clip ? t->config.clip : 0, norm));
            t->is_due[b] = !applies;
        }
    return sec_stage_carry_state(&t->replica->net, s);
}

/* Before its buffers are used again, a stage hands its last input and gradient to the module below. */
static int teach_below(sec_trainer *t, int s) {
    const int b = t->model.group_of[SEC_LAYER_DNI][s - 1];
    sec_stage *stage = &t->replica->net.stage[s];
    sec_dni_module *module = &t->replica->module[b];
    sec_device *own = t->replica->net.plan.device[s];
    const size_t bytes = sec_graph_bytes(&stage->graph, module->rows * t->model.hidden);
    SEC_TRY(sec_device_copy(own, module->activation, stage->x.value, bytes));
    SEC_TRY(sec_device_copy(own, module->gradient, stage->x.grad, bytes));
    SEC_TRY(sec_device_order(own, own->stream, t->replica->net.plan.device[s - 1]->stream));
    return 0;
}

static int launch(sec_trainer *t, int s) {
    sec_replica *replica = t->replica;
    const int time = t->model.group_of[SEC_TIME_DNI][s], above = t->model.group_of[SEC_LAYER_DNI][s];
    const int below = s && t->step && sec_trainer_runs(t, s, t->step - 1) ? t->model.group_of[SEC_LAYER_DNI][s - 1] : -1;
    if (below >= 0) SEC_TRY(teach_below(t, s));
    SEC_TRY(sec_trainer_feed(t, replica, s));
    SEC_TRY(sec_stage_receive(&replica->net, s, false));
    SEC_TRY(sec_stage_begin_pass(&replica->net, s, false, &(void *){NULL}));
    SEC_TRY(sec_graph_mark(&replica->net.stage[s].graph));
    SEC_TRY(sec_state_watch(replica, s));
    if (above < 0) SEC_TRY(sec_readback_request(&replica->losses));
    if (below >= 0) SEC_TRY(sec_dni_module_learn(&replica->module[below]));
    if (below >= 0) SEC_TRY(measure(t, below));
    if (!sec_trainer_runs(t, s, t->step)) return 0;
    if (time >= 0) SEC_TRY(sec_dni_module_predict(&replica->module[time]));
    if (above >= 0) SEC_TRY(sec_dni_module_predict(&replica->module[above]));
    SEC_TRY(sec_stage_begin_pass(&replica->net, s, true, &(void *){NULL}));
    if (time >= 0) SEC_TRY(sec_dni_module_learn(&replica->module[time]));
    for (int b = 0; b < t->model.groups; b++)
        if (t->model.group[b].stage == s && b != above) SEC_TRY(measure(t, b));
    return 0;
}

/* Stages that share a device land together, since waiting for one is waiting for all. */
int sec_pipeline_step(sec_trainer *t, double targets) {
    sec_device *const *device = t->replica->net.plan.device;
    for (int s = 0; s < t->model.layers; s++) {
        for (int same = s; same < t->model.layers && device[same] == device[s]; same++)
            SEC_TRY(sec_pipeline_land(t, same));
        t->calling_step = t->step;
        SEC_TRY(launch(t, s));
        t->is_in_flight[s] = true;
    }
    t->flying_targets = targets;
    t->must_stop = t->wants_stop;
    return 0;
}
