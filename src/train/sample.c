/* Generating text from a checkpoint, one byte at a time, with a net for windows of one step and one row. */
#include "train/sample.h"

#include "core/random.h"
#include "train/model/net_run.h"

#include <math.h>

enum { MAX_SYMBOLS = 256, NO_SYMBOL = -1 };

/* Keeps a uniform draw of 0 from making the Gumbel noise infinite. */
static const double SMALLEST_UNIFORM = 1e-300;

typedef struct {
    sec_checkpoint *checkpoint;
    sec_graph storage; /* has no nodes, and owns the weights on the device */
    sec_net net;
    double logits[MAX_SYMBOLS]; /* of the symbol that comes next */
    sec_pool pool;
} text_sampler;

static int open_net(text_sampler *sampler, sec_device *device) {
    const sec_model *model = &sampler->checkpoint->model;
    sampler->storage = sec_graph_empty(device, model->dtype, NULL);

    double *host_weights;
    void *weights;
    SEC_TRY(sec_checkpoint_weights(sampler->checkpoint, &host_weights));
    SEC_TRY(sec_graph_alloc(&sampler->storage, model->size, &weights));
    SEC_TRY(sec_graph_put(&sampler->storage, weights, host_weights, model->size));

    sec_net_plan plan = {.steps = 1, .shard = {.first = 0, .count = 1, .total = 1}};
    for (int stage = 0; stage < model->layers; stage++) plan.device[stage] = device;
    for (int group = 0; group < model->groups; group++)
        plan.weights[group].value = sec_graph_at(&sampler->storage, weights, model->group[group].start);
    return sec_net_open(&sampler->net, model, &plan);
}

/* Returns the symbol for a byte, or NO_SYMBOL if the training text did not have it. */
static int32_t symbol_of(const sec_checkpoint *checkpoint, char byte) {
    const uint8_t *entry = memchr(checkpoint->vocabulary, byte, (size_t)checkpoint->model.form.symbols);
    return entry ? (int32_t)(entry - checkpoint->vocabulary) : NO_SYMBOL;
}

/* Has the model read one symbol, and fetches the logits of the next. */
static int read_symbol(text_sampler *sampler, int32_t symbol) {
    double input = symbol;
    double target = 0;
    double mask = 0;
    bool is_fresh = false;
    const sec_window window = {
        .steps = 1, .batch_rows = 1, .inputs = &input, .targets = &target, .mask = &mask, .starts_sequence = &is_fresh};

    sec_net *net = &sampler->net;
    SEC_TRY(sec_net_feed(net, &window, 0));
    SEC_TRY(sec_net_run(net, SEC_FORWARD_PASS));
    SEC_TRY(sec_net_carry_state(net));

    sec_stage *top = sec_net_top(net);
    return sec_graph_get(&top->graph, sampler->logits, top->head.logits.value, net->model->form.classes);
}

static int read_prime(text_sampler *sampler, const char *prime) {
    if (!*prime) {
        const int32_t line_break = symbol_of(sampler->checkpoint, '\n');
        return read_symbol(sampler, line_break == NO_SYMBOL ? 0 : line_break);
    }

    for (const char *byte = prime; *byte; byte++) {
        const int32_t symbol = symbol_of(sampler->checkpoint, *byte);
        if (symbol == NO_SYMBOL)
            return SEC_FAIL("--prime has the byte 0x%02x, which the training text did not", (unsigned char)*byte);
        SEC_TRY(read_symbol(sampler, symbol));
    }
    return 0;
}

/* Draws the next symbol from softmax(logits / temperature), as the one with the largest logit + temperature * Gumbel
 * noise. */
static int draw_symbol(const text_sampler *sampler, double temperature, sec_random *random, int32_t *symbol) {
    double best_score = -INFINITY;
    for (int32_t candidate = 0; candidate < sampler->net.model->form.classes; candidate++) {
        const double logit = sampler->logits[candidate];
        if (!isfinite(logit))
            return SEC_STATUS(SEC_FOUND, "the model's output is not finite; secant scan %s shows where",
                              sampler->checkpoint->file.path);

        const double gumbel = -log(-log(fmax(sec_uniform(random), SMALLEST_UNIFORM)));
        const double score = logit + temperature * gumbel;
        if (score > best_score) {
            best_score = score;
            *symbol = candidate;
        }
    }
    return 0;
}

static int generate(text_sampler *sampler, const sec_sampling *sampling, char *text) {
    sec_random *random = sec_random_new(&sampler->pool);
    if (!random) return SEC_FAILED;
    sec_random_seed(random, (uint64_t)sampling->seed, 0);

    SEC_TRY(read_prime(sampler, sampling->prime));

    int32_t symbol = 0;
    for (int64_t i = 0; i < sampling->length; i++) {
        SEC_TRY(draw_symbol(sampler, sampling->temperature, random, &symbol));
        text[i] = (char)sampler->checkpoint->vocabulary[symbol];
        SEC_TRY(read_symbol(sampler, symbol));
    }
    return 0;
}

int sec_sample(sec_checkpoint *checkpoint, sec_device *device, const sec_sampling *sampling, char *text) {
    const int task = checkpoint->config.data.task;
    if (task != SEC_TEXT_TASK)
        return SEC_FAIL("%s was trained on --task %s, and only a model of text can write", checkpoint->file.path,
                        sec_task_names[task]);

    text_sampler sampler = {.checkpoint = checkpoint};
    int status = open_net(&sampler, device);
    if (!status) status = generate(&sampler, sampling, text);

    sec_net_close(&sampler.net);
    sec_graph_close(&sampler.storage);
    sec_pool_free(&sampler.pool);
    return status;
}
