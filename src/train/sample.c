#include "train/sample.h"

#include "core/random.h"

#include <math.h>

typedef struct {
    const sec_checkpoint *checkpoint;
    sec_net net;
    double logits[256];
    sec_pool pool;
} sampler;

static int32_t symbol_of(const sampler *s, char byte) {
    const uint8_t *at = memchr(s->checkpoint->vocabulary, byte, (size_t)s->checkpoint->model.form.symbols);
    return at ? (int32_t)(at - s->checkpoint->vocabulary) : -1;
}

static int advance(sampler *s, int32_t symbol) {
    const sec_window window = {1, 1, &(double){symbol}, &(double){0}, &(double){0}, .fresh = &(bool){false}};
    sec_stage *top = sec_net_top(&s->net);
    SEC_TRY(sec_net_feed(&s->net, &window, 0));
    SEC_TRY(sec_net_run(&s->net, false));
    SEC_TRY(sec_net_carry(&s->net));
    return sec_graph_get(&top->graph, s->logits, top->logits.value, s->net.model->form.classes);
}

/* The largest of logit + temperature * Gumbel noise is a draw from softmax(logit / temperature). */
static int draw(const sampler *s, double temperature, sec_random *random, int32_t *symbol) {
    double best = -INFINITY;
    for (int32_t v = 0; v < s->net.model->form.classes; v++) {
        const double score = s->logits[v] - temperature * log(-log(fmax(sec_uniform(random), 1e-300)));
        if (!isfinite(s->logits[v]))
            return SEC_STATUS(SEC_FOUND, "the model's output is not finite; secant scan %s shows where",
                              s->checkpoint->file.path);
        if (score > best) best = score, *symbol = v;
    }
    return 0;
}

static int generate(sampler *s, const sec_sampling *sampling, char *text) {
    sec_random *random = sec_random_new(&s->pool);
    if (!random) return SEC_FAILED;
    sec_random_seed(random, (uint64_t)sampling->seed, 0);
    int32_t symbol = SEC_MAX(symbol_of(s, '\n'), 0);
    if (!*sampling->prime) SEC_TRY(advance(s, symbol));
    for (const char *c = sampling->prime; *c; c++) {
        if (symbol_of(s, *c) < 0)
            return SEC_FAIL("--prime has the byte 0x%02x, which the training text did not", (unsigned char)*c);
        SEC_TRY(advance(s, symbol_of(s, *c)));
    }
    for (int64_t i = 0; i < sampling->length; i++) {
        SEC_TRY(draw(s, sampling->temperature, random, &symbol));
        text[i] = (char)s->checkpoint->vocabulary[symbol];
        SEC_TRY(advance(s, symbol));
    }
    return 0;
}

int sec_sample(sec_checkpoint *checkpoint, sec_device *device, const sec_sampling *sampling, char *text) {
    const sec_model *model = &checkpoint->model;
    sec_graph store = {.dtype = model->dtype, .memory.device = device};
    sec_net_plan plan = {.steps = 1, .shard = {0, 1, 1}};
    sampler s = {.checkpoint = checkpoint};
    void *weights = NULL;
    double *values;
    if (checkpoint->config.data.task != SEC_TEXT_TASK)
        return SEC_FAIL("%s was trained on --task %s, and only a model of text can write", checkpoint->file.path,
                        sec_task_names[checkpoint->config.data.task]);
    int status = sec_checkpoint_weights(checkpoint, &values);
    if (!status) status = sec_graph_alloc(&store, model->size, 0, &weights);
    if (!status) status = sec_graph_put(&store, weights, values, model->size);
    for (int b = 0; b < model->blocks; b++)
        plan.weights[b].value = sec_graph_at(&store, weights, model->block[b].start),
        plan.device[model->block[b].stage] = device;
    if (!status) status = sec_net_open(&s.net, model, &plan);
    if (!status) status = generate(&s, sampling, text);
    sec_net_close(&s.net);
    sec_graph_close(&store);
    sec_pool_free(&s.pool);
    return status;
}
