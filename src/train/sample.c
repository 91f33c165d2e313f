#include "train/sample.h"

#include "core/random.h"

#include <math.h>

typedef struct {
    const sec_checkpoint *checkpoint;
    sec_net net;
    double logits[256];
} sampler;

static int32_t symbol_of(const sampler *s, char byte) {
    const uint8_t *at = memchr(s->checkpoint->vocabulary, byte, (size_t)s->checkpoint->model.symbols);
    return at ? (int32_t)(at - s->checkpoint->vocabulary) : -1;
}

static int advance(sampler *s, int32_t symbol) {
    const sec_window window = {1, 1, .ids = &symbol, .targets = &symbol, .mask = &(double){0}, .fresh = &(bool){false}};
    SEC_TRY(sec_net_feed(&s->net, &window));
    SEC_TRY(sec_graph_forward(&s->net.graph));
    SEC_TRY(sec_net_carry(&s->net));
    return sec_graph_get(&s->net.graph, s->logits, s->net.logits.value, s->net.model->classes);
}

/* The largest of logit + temperature * Gumbel noise is a draw from softmax(logit / temperature). */
static int draw(const sampler *s, double temperature, sec_random *random, int32_t *symbol) {
    double best = -INFINITY;
    for (int32_t v = 0; v < s->net.model->classes; v++) {
        const double score = s->logits[v] - temperature * log(-log(fmax(sec_uniform(random), 1e-300)));
        if (!isfinite(s->logits[v]))
            return SEC_STATUS(SEC_FOUND, "the model's output is not finite; secant scan %s shows where",
                              s->checkpoint->file.path);
        if (score > best) best = score, *symbol = v;
    }
    return 0;
}

static int generate(sampler *s, const sec_sampling *sampling, char *text) {
    sec_random random = sec_random_stream((uint64_t)sampling->seed, 0);
    int32_t symbol = SEC_MAX(symbol_of(s, '\n'), 0);
    if (!*sampling->prime) SEC_TRY(advance(s, symbol));
    for (const char *c = sampling->prime; *c; c++) {
        if (symbol_of(s, *c) < 0)
            return SEC_FAIL("--prime has the byte 0x%02x, which the training text did not", (unsigned char)*c);
        SEC_TRY(advance(s, symbol_of(s, *c)));
    }
    for (int64_t i = 0; i < sampling->length; i++) {
        SEC_TRY(draw(s, sampling->temperature, &random, &symbol));
        text[i] = (char)s->checkpoint->vocabulary[symbol];
        SEC_TRY(advance(s, symbol));
    }
    return 0;
}

int sec_sample(sec_checkpoint *checkpoint, sec_device *device, const sec_sampling *sampling, char *text) {
    sec_graph store = {.dtype = checkpoint->model.dtype, .memory.device = device};
    sampler s = {.checkpoint = checkpoint};
    sec_port weights = {0};
    double *values;
    int status = sec_checkpoint_weights(checkpoint, &values);
    if (!status) status = sec_graph_alloc(&store, checkpoint->model.size, 0, &weights.value);
    if (!status) status = sec_graph_put(&store, weights.value, values, checkpoint->model.size);
    if (!status) status = sec_net_open(&s.net, &checkpoint->model, device, weights, 1, 1);
    if (!status) status = generate(&s, sampling, text);
    sec_net_close(&s.net);
    sec_graph_close(&store);
    return status;
}
