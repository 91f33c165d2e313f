/* What a training run tells: its progress, its profile and its result. */
#include "core/text.h"
#include "run/train/train_state.h"

#include <inttypes.h>
#include <math.h>

static double speed(const sec_run *r) {
    return r->seconds > 0 ? (double)(r->trainer.step - r->first_step) / r->seconds : 0;
}

static sec_likeness mean_of(sec_likeness sum, sec_likeness before, int64_t probes) {
    const double n = (double)probes;
    return (sec_likeness){(sum.cosine - before.cosine) / n, (sum.norm_ratio - before.norm_ratio) / n,
                          (sum.sign_agreement - before.sign_agreement) / n};
}

void sec_run_progress(sec_run *r, bool is_last) {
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

/* Nodes of one name make one row. */
static void add_profile(sec_run *r) {
    enum { MOST = 2 * SEC_MAX_LAYERS };
    struct {
        const sec_node *node;
        double seconds[2];
    } rows[MOST] = {0};
    const double steps = (double)SEC_MAX(r->trainer.step - r->first_step, 1);
    for (int k = 0; sec_trainer_graph(&r->trainer, 0, k); k++)
        for (const sec_node *node = sec_trainer_graph(&r->trainer, 0, k)->first; node; node = node->next) {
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
static void add_kernels(sec_run *r, char *text, size_t size) {
    const sec_device *device = r->trainer.device;
    char list[4096] = "", entry[512];
    bool is_mixed = false;
    for (int k = 0; sec_trainer_graph(&r->trainer, 0, k); k++)
        for (const sec_node *node = sec_trainer_graph(&r->trainer, 0, k)->first; node; node = node->next) {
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

void sec_run_conclude(sec_run *r, double loss, double accuracy, sec_verdict verdict, const char *message) {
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
