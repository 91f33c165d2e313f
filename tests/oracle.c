/* A DNI module predicts the gradient that the next window would send back through time. If an oracle makes it predict
 * the true one, two windows must give the same gradient as one window that is twice as long. */
#include "run/common/backends.h"
#include "tests/tap.h"
#include "train/state/state.h"
#include "train/trainer.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WINDOW = 3, /* time steps */
    HIDDEN = 5,
    STATE_SIZE = 2 * HIDDEN, /* h, then c */
    MOST_WEIGHTS = 1024,     /* of the LSTM */
    DNI_LAST_BIAS = 3        /* its position among the DNI module's parameters */
};

static sec_trainer *trainer;
static sec_trainer_state *state; /* of that trainer */

/* Opens the trainer anew. A learning rate of 0 keeps the weights, so every run sees the same model. */
static int open_trainer(const char *path, int64_t unroll, int dni) {
    sec_config config = sec_config_default;
    config.data = (sec_data_settings){.data = path, .batch = 1, .unroll = unroll, .seed = 1};
    config.hidden = HIDDEN;
    config.embed = 4;
    config.dtype = SECANT_F64;
    config.lr = 0;
    config.clip = 0;
    config.dni = dni;
    config.dni_hidden = HIDDEN;
    config.dni_scale = 1;

    sec_trainer_close(trainer);
    SEC_TRY(sec_trainer_open(&trainer, &config, sec_backends, NULL, NULL));
    state = sec_trainer_state_of(trainer);
    return 0;
}

/* Trains on one window, and adds the gradient of its summed loss with respect to the LSTM's weights to `sum`. */
static int add_window_gradient(double *sum) {
    SEC_TRY(sec_trainer_step(trainer));

    sec_optimizer *optimizer = sec_replica_layer_optimizer(state->replica, 0);
    double gradient[MOST_WEIGHTS];
    SEC_TRY(sec_graph_get(&optimizer->graph, gradient, optimizer->weights.grad, optimizer->size));

    for (int64_t i = 0; i < optimizer->size; i++) sum[i] += gradient[i] / state->current.loss_weight;
    return 0;
}

/* Gives the gradient of the latest window's summed loss with respect to the state that it started from. */
static int get_state_gradient(double *gradient) {
    sec_graph *graph = &state->replica->net.stage->graph;
    SEC_TRY(sec_graph_get(graph, gradient, state->replica->net.stage->initial_state[0].grad, HIDDEN));
    SEC_TRY(sec_graph_get(graph, gradient + HIDDEN, state->replica->net.stage->initial_state[1].grad, HIDDEN));

    for (int i = 0; i < STATE_SIZE; i++) gradient[i] /= state->current.loss_weight;
    return 0;
}

/* Makes the DNI module predict `gradient`. The weights of its last layer are zero, so it predicts that layer's bias. */
static int set_prediction(const double *gradient) {
    const int group = state->model.group_of[SEC_TIME_DNI][0];
    const sec_port bias = sec_param_port(&state->model, state->replica->net.plan.weights, group, DNI_LAST_BIAS);
    return sec_graph_put(&state->replica->optimizer[group].graph, bias.value, gradient, STATE_SIZE);
}

static int run_one_long_window(const char *path, double *gradient) {
    SEC_TRY(open_trainer(path, (int64_t)2 * WINDOW, SEC_DNI_OFF));
    return add_window_gradient(gradient);
}

/* Also gives the gradient that truncation drops between the two windows. */
static int run_two_windows(const char *path, double *gradient, double *dropped) {
    SEC_TRY(open_trainer(path, WINDOW, SEC_DNI_OFF));
    SEC_TRY(add_window_gradient(gradient));
    SEC_TRY(add_window_gradient(gradient));
    return get_state_gradient(dropped);
}

static int run_two_windows_with_oracle(const char *path, double *gradient, const double *dropped) {
    SEC_TRY(open_trainer(path, WINDOW, SEC_DNI_ON));
    SEC_TRY(set_prediction(dropped));
    SEC_TRY(add_window_gradient(gradient));

    /* Nothing follows the long window, either. */
    const double zeros[STATE_SIZE] = {0};
    SEC_TRY(set_prediction(zeros));
    return add_window_gradient(gradient);
}

static int run_all(const char *path, double *full, double *truncated, double *with_oracle) {
    double dropped[STATE_SIZE];
    SEC_TRY(run_one_long_window(path, full));
    SEC_TRY(run_two_windows(path, truncated, dropped));
    return run_two_windows_with_oracle(path, with_oracle, dropped);
}

static double l1_distance(const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < MOST_WEIGHTS; i++) sum += fabs(a[i] - b[i]);
    return sum;
}

int main(void) {
    static const char text[] = "the quick brown fox jumps over the lazy dog";
    char path[] = "text-XXXXXX";
    const int file = mkstemp(path);
    const bool is_written = write(file, text, sizeof text) > 0;

    static double full[MOST_WEIGHTS];
    static double truncated[MOST_WEIGHTS];
    static double with_oracle[MOST_WEIGHTS];
    OK(is_written && run_all(path, full, truncated, with_oracle) == 0, "the three runs are made");
    OK(l1_distance(full, with_oracle) < 1e-13, "the true gradient in the module's place gives full BPTT");
    OK(l1_distance(full, truncated) > 1e-2, "and truncation does not");

    sec_trainer_close(trainer);
    unlink(path);
    return tap_done();
}
