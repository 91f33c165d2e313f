/* With the true gradient in the module's place, two windows give the gradient of one that is twice as long. */
#include "run/common/backends.h"
#include "tests/tap.h"
#include "train/trainer.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { T = 3, H = 5, MOST = 1024 };

static sec_trainer trainer;

/* A learning rate of 0 keeps the weights, so every run sees the same model. */
static int open_trainer(const char *path, int64_t unroll, int dni) {
    sec_config c = sec_config_default;
    c.data = (sec_data_settings){.data = path, .batch = 1, .unroll = unroll, .seed = 1};
    c.hidden = c.dni_hidden = H;
    c.embed = 4;
    c.dtype = SECANT_F64;
    c.lr = c.clip = 0;
    c.dni = dni;
    c.dni_scale = 1;
    sec_trainer_close(&trainer);
    return sec_trainer_open(&trainer, &c, sec_backends, NULL, NULL);
}

/* Takes a step, and adds the LSTM's gradient of the summed loss. */
static int add_step(double *sum) {
    sec_optimizer *o = &trainer.replica->optimizer[trainer.model.at[SEC_LAYER][0]];
    double gradient[MOST];
    SEC_TRY(sec_trainer_step(&trainer));
    SEC_TRY(sec_graph_get(&o->graph, gradient, o->weights.grad, o->size));
    for (int64_t i = 0; i < o->size; i++) sum[i] += gradient[i] / trainer.gain;
    return 0;
}

/* The module's last weights are zero, so it predicts its last bias. */
static int set_prediction(const double *values) {
    const int b = trainer.model.at[SEC_TIME_MODULE][0];
    return sec_graph_put(&trainer.replica->optimizer[b].graph,
                         sec_param_port(&trainer.model, trainer.replica->net.plan.weights, b, 3).value, values,
                         (int64_t)2 * H);
}

static int measure(const char *path, double *full, double *truncated, double *injected) {
    double truth[2 * H], none[2 * H] = {0};
    SEC_TRY(open_trainer(path, (int64_t)2 * T, SEC_DNI_OFF));
    SEC_TRY(add_step(full));
    SEC_TRY(open_trainer(path, T, SEC_DNI_OFF));
    for (int window = 0; window < 2; window++) SEC_TRY(add_step(truncated));
    for (ptrdiff_t part = 0; part < 2; part++)
        SEC_TRY(sec_graph_get(&trainer.replica->net.stage->graph, truth + part * H,
                              trainer.replica->net.stage->first[part].grad, H));
    for (int i = 0; i < 2 * H; i++) truth[i] /= trainer.gain;
    SEC_TRY(open_trainer(path, T, SEC_DNI_ON));
    for (int window = 0; window < 2; window++) {
        SEC_TRY(set_prediction(window ? none : truth));
        SEC_TRY(add_step(injected));
    }
    return 0;
}

static double distance(const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < MOST; i++) sum += fabs(a[i] - b[i]);
    return sum;
}

int main(void) {
    static const char text[] = "the quick brown fox jumps over the lazy dog";
    static double full[MOST], truncated[MOST], injected[MOST];
    char path[] = "text-XXXXXX";
    const int file = mkstemp(path);
    OK(write(file, text, sizeof text) > 0 && !measure(path, full, truncated, injected), "the three runs are made");
    OK(distance(full, injected) < 1e-13, "the true gradient in the module's place gives full BPTT");
    OK(distance(full, truncated) > 1e-2, "and truncation does not");
    sec_trainer_close(&trainer);
    unlink(path);
    return tap_done();
}
