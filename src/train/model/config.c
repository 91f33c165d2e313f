/* The options of a training run, their defaults, and which of them go together. */
#include "train/model/config.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* Each list is in the order of its enum in config.h. */
static const char *const optimizer_names[] = {"sgd", "momentum", "adam", NULL};
static const char *const embedding_names[] = {"dense", "sparse", NULL};
static const char *const dni_names[] = {"off", "on", "aux", "conditional", "local", NULL};
static const char *const dni_at_names[] = {"time", "layers", "both", NULL};
static const char *const precision_names[] = {"full", "bf16", NULL};
static const char *const parallel_names[] = {"data", "layers", NULL};
static const char *const guard_names[] = {"off", "on", NULL};

/* These give an option its kind, its field, and the values that it takes. */
#define FIELD(field) offsetof(sec_config, field)
#define INTEGER(field, low, high) .kind = SEC_WHOLE, .offset = FIELD(field), .min = (low), .max = (high)
#define REAL(field, low, high) .kind = SEC_NUMBER, .offset = FIELD(field), .min = (low), .max = (high)
#define CHOICE(field, names) .kind = SEC_CHOICE, .offset = FIELD(field), .choices = (names)
#define TEXT(field) .kind = SEC_WORD, .offset = FIELD(field)
#define SWITCH(field) .kind = SEC_SWITCH, .offset = FIELD(field)
#define DTYPE(field) .kind = SEC_DTYPE, .offset = FIELD(field)

enum { MAX_WIDTH = 1 << 16, MAX_WINDOW_SIDE = 1 << 20, MAX_STEPS = 1000000000 };

const sec_option sec_config_options[] = {
    {"task", "TASK", "what to learn", CHOICE(data.task, sec_task_names), .tag = SEC_FIXED},
    {"data", "PATH", "the training data", TEXT(data.data), .tag = SEC_RUN},
    {"valid", "PATH", "the validation data, in place of the last tenth", TEXT(data.valid), .tag = SEC_RUN},
    {"text-column", "NAME", "the heading or the number of a table's texts", TEXT(data.text_column), .tag = SEC_FIXED},
    {"label-column", "NAME", "and that of its labels", TEXT(data.label_column), .tag = SEC_FIXED},
    {"hidden", "N", "units in a layer", INTEGER(hidden, 1, MAX_WIDTH), .tag = SEC_FIXED},
    {"embed", "N", "width of the embedding", INTEGER(embed, 1, MAX_WIDTH), .tag = SEC_FIXED},
    {"layers", "N", "stacked layers", INTEGER(layers, 1, SEC_MAX_LAYERS), .tag = SEC_FIXED},
    {"unroll", "T", "time steps in a window", INTEGER(data.unroll, 1, MAX_WINDOW_SIDE), .tag = SEC_RECIPE},
    {"batch", "N", "sequences in a window", INTEGER(data.batch, 1, MAX_WINDOW_SIDE), .tag = SEC_FIXED},
    {"steps", "N", "the step to stop at, counted from the start of training", INTEGER(steps, 0, MAX_STEPS),
     .tag = SEC_RUN},
    {"optimizer", "NAME", "the update rule", CHOICE(optimizer, optimizer_names), .tag = SEC_FIXED},
    {"lr", "X", "the learning rate", REAL(lr, 0, 1e300), .tag = SEC_RECIPE},
    {"clip", "X", "the largest gradient norm; 0 is off", REAL(clip, 0, 1e300), .tag = SEC_RECIPE},
    {"dtype", "T", "f32, or f64 (the default on ref)", DTYPE(dtype), .tag = SEC_FIXED},
    {"precision", "P", "of the factors of matrix products; weights, state and sums stay f32",
     CHOICE(precision, precision_names), .tag = SEC_RECIPE},
    {"seed", "N", "the seed of the weights and the data", INTEGER(data.seed, 0, 0x1p63), .tag = SEC_FIXED},
    {"bits", "N", "bits in a vector to copy", INTEGER(data.bits, 1, 64), .tag = SEC_FIXED},
    {"label-noise", "P", "the chance that a training label is a random one", REAL(data.label_noise, 0, 1),
     .tag = SEC_RECIPE},
    {"embedding", "KIND", "its gradient and update; sparse for sentiment", CHOICE(embedding, embedding_names),
     .tag = SEC_RECIPE},
    {"dni", "MODULE", "synthetic gradients", CHOICE(dni, dni_names), .tag = SEC_FIXED},
    {"dni-at", "WHERE", "what they decouple; layers for images, both with --parallel layers",
     CHOICE(dni_at, dni_at_names), .tag = SEC_FIXED},
    {"dni-scale", "X", "the weight of the synthetic gradient through time", REAL(dni_scale, 0, 1e6), .tag = SEC_RECIPE},
    {"dni-hidden", "N", "units in a module's hidden layer (as --hidden)", INTEGER(dni_hidden, 1, MAX_WIDTH),
     .tag = SEC_FIXED},
    {"dni-lr", "X", "the modules' learning rate (as --lr)", REAL(dni_lr, 0, 1e300), .tag = SEC_RECIPE},
    {"dni-feedback", "X", "the weight with which a module's error trains its layer", REAL(dni_feedback, 0, 1e6),
     .tag = SEC_RECIPE},
    {"update-probability", "P", "the chance that a layer goes back and updates in a step",
     REAL(update_probability, 0, 1), .tag = SEC_RECIPE},
    {"fidelity", NULL, "report how like the full gradient the one in use is", SWITCH(fidelity), .tag = SEC_RUN},
    {"fidelity-every", "N", "steps between those probes", INTEGER(fidelity_every, 1, MAX_STEPS), .tag = SEC_RUN},
    {"guard", "STATE", "stop at a step that is not finite, and name the op", CHOICE(guard, guard_names),
     .tag = SEC_RUN},
    {"parallel", "HOW", "what the devices split", CHOICE(parallel, parallel_names), .tag = SEC_RUN},
    {"spans", "N", "with --parallel layers: the spans of time in a window (by its size and the devices)",
     INTEGER(spans, 0, SEC_MAX_SPANS), .tag = SEC_RUN},
    {"devices", "LIST", "where to compute, such as cpu:0,cpu:1", TEXT(devices), .tag = SEC_RUN},
    {"threads", "N", "threads of a CPU device (its share of the cores)", INTEGER(threads, 1, 256), .tag = SEC_RUN},
    {"out", "FILE", "the checkpoint to write; %d stands for the step", TEXT(out), .tag = SEC_RUN},
    {"save-every", "N", "also save after every N steps", INTEGER(save_every, 0, MAX_STEPS), .tag = SEC_RUN},
    {0},
};

const sec_config sec_config_default = {
    .data = {.batch = 32, .unroll = 32, .seed = 1, .bits = 8},
    .hidden = 128,
    .embed = 64,
    .layers = 1,
    .optimizer = SEC_ADAM,
    .lr = 0.002,
    .clip = 5,
    .update_probability = 1,
    .dni_scale = 0.1,
    .fidelity_every = 17,
    .steps = 1000,
    .guard = true,
    .devices = "cpu",
};

/* The sizes that suit a task. */
typedef struct {
    int64_t hidden;
    int64_t layers;
    int64_t unroll;
    int64_t batch;
} task_sizes;

static const task_sizes sizes_by_task[] = {
    [SEC_TEXT_TASK] = {.hidden = 128, .layers = 1, .unroll = 32, .batch = 32},
    [SEC_COPY_TASK] = {.hidden = 64, .layers = 1, .unroll = 20, .batch = 64},
    [SEC_REPEAT_COPY_TASK] = {.hidden = 64, .layers = 1, .unroll = 20, .batch = 64},
    [SEC_ROWS_TASK] = {.hidden = 128, .layers = 1, .unroll = 28, .batch = 64},
    [SEC_IMAGES_TASK] = {.hidden = 256, .layers = 3, .unroll = 1, .batch = 256},
    [SEC_SENTIMENT_TASK] = {.hidden = 64, .layers = 3, .unroll = 64, .batch = 32},
};

static bool has_bit(uint64_t bits, int position) {
    return (bits >> position) & 1;
}

bool sec_config_is_given(uint64_t given, size_t offset) {
    int position = 0;
    while (sec_config_options[position].offset != offset) position++;
    return has_bit(given, position);
}

static int default_dni_at(const sec_config *config) {
    if (config->data.task == SEC_IMAGES_TASK || config->dni == SEC_DNI_LOCAL) return SEC_BETWEEN_LAYERS;
    if (config->dni != SEC_DNI_OFF && config->parallel == SEC_BY_LAYERS) return SEC_BOTH_WAYS;
    return SEC_THROUGH_TIME;
}

void sec_config_apply_defaults(sec_config *config, uint64_t given) {
    const int task = config->data.task;
    const task_sizes *sizes = &sizes_by_task[task];
    if (!sec_config_is_given(given, FIELD(hidden))) config->hidden = sizes->hidden;
    if (!sec_config_is_given(given, FIELD(layers))) config->layers = sizes->layers;
    if (!sec_config_is_given(given, FIELD(data.batch))) config->data.batch = sizes->batch;

    /* Images have no time, so --unroll is ignored for them. */
    if (!sec_config_is_given(given, FIELD(data.unroll)) || task == SEC_IMAGES_TASK) config->data.unroll = sizes->unroll;

    if (!sec_config_is_given(given, FIELD(embedding)))
        config->embedding = task == SEC_SENTIMENT_TASK ? SEC_SPARSE : SEC_DENSE;

    if (!sec_config_is_given(given, FIELD(dni_hidden))) config->dni_hidden = config->hidden;
    if (!sec_config_is_given(given, FIELD(dni_lr))) config->dni_lr = config->lr;
    if (!sec_config_is_given(given, FIELD(dni_at))) config->dni_at = default_dni_at(config);
}

static int check_dni(const sec_config *config, const sec_data_form *form, const char *task) {
    const bool is_only_between_layers = config->dni_at == SEC_BETWEEN_LAYERS;
    if (form->is_feedforward && !is_only_between_layers)
        return SEC_FAIL("--task %s has no time, so it takes --dni-at layers", task);
    if (is_only_between_layers && config->layers < 2) return SEC_FAIL("DNI between layers needs --layers 2 or more");
    if (is_only_between_layers && config->dni == SEC_DNI_AUX) return SEC_FAIL("--dni aux is for DNI through time");
    if (!is_only_between_layers && config->dni == SEC_DNI_LOCAL)
        return SEC_FAIL("--dni local is only for DNI between layers, so it takes --dni-at layers");
    if (config->dni == SEC_DNI_CONDITIONAL && form->is_binary)
        return SEC_FAIL("--dni conditional needs labels, which --task %s lacks", task);
    return 0;
}

static bool can_have_spans(const sec_config *config) {
    return config->parallel == SEC_BY_LAYERS && config->dni == SEC_DNI_OFF && config->update_probability == 1;
}

int sec_config_check(const sec_config *config) {
    const sec_data_form *form = &sec_tasks[config->data.task]->form;
    const char *task = sec_task_names[config->data.task];
    if (config->save_every && !config->out) return SEC_FAIL("--save-every needs --out FILE");
    if ((config->data.text_column || config->data.label_column) && config->data.task != SEC_SENTIMENT_TASK)
        return SEC_FAIL("--text-column and --label-column are for --task sentiment");
    if (form->is_feedforward && config->data.unroll != 1) return SEC_FAIL("--task %s has no time to unroll", task);
    if (form->is_feedforward && config->data.batch < 2)
        return SEC_FAIL("--task %s needs --batch 2 or more, for batch norm", task);
    if (config->dni_feedback > 0 && (config->dni == SEC_DNI_OFF || config->dni_at == SEC_BETWEEN_LAYERS))
        return SEC_FAIL("--dni-feedback needs DNI through time, as with --dni on");
    if (config->spans > 1 && !can_have_spans(config))
        return SEC_FAIL("--spans is for --parallel layers, with no --dni or --update-probability");

    return config->dni == SEC_DNI_OFF ? 0 : check_dni(config, form, task);
}

static int override_option(sec_config *config, const sec_config *flags, const sec_option *option, sec_pool *pool) {
    char stored[PATH_MAX] = "";
    char wanted[PATH_MAX] = "";
    sec_option_append(stored, sizeof stored, option, config);
    sec_option_append(wanted, sizeof wanted, option, flags);

    if (option->tag == SEC_FIXED && strcmp(stored, wanted) != 0)
        return SEC_FAIL("--%s %s does not fit the checkpoint, which has --%s %s", option->name, wanted, option->name,
                        stored);
    return sec_option_set(option, config, wanted, pool);
}

int sec_config_override(sec_config *config, const sec_config *flags, uint64_t given, sec_pool *pool) {
    for (int k = 0; sec_config_options[k].name; k++)
        if (has_bit(given, k)) SEC_TRY(override_option(config, flags, &sec_config_options[k], pool));

    if (!sec_config_is_given(given, FIELD(spans)) && !can_have_spans(config)) config->spans = 0;
    return 0;
}

bool sec_config_is_pipelined(const sec_config *config) {
    const bool has_dni_between_layers = config->dni != SEC_DNI_OFF && config->dni_at != SEC_THROUGH_TIME;
    return config->parallel == SEC_BY_LAYERS && has_dni_between_layers && config->layers > 1;
}

/* Each span costs about as much as this many further rows, since it reads the weights again. */
static const double ROWS_PER_SPAN_OVERHEAD = 48;

/* A pass takes (rows / spans + overhead) (spans + devices - 1), which is least at the square root below. */
int sec_config_spans(const sec_config *config, int devices) {
    if (!can_have_spans(config)) return 1;

    const double rows = (double)config->data.unroll * (double)config->data.batch;
    const double best = fmin(round(sqrt(rows * (devices - 1) / ROWS_PER_SPAN_OVERHEAD)), SEC_MAX_SPANS);
    const int64_t wanted = config->spans > 0 ? config->spans : (int64_t)fmax(best, 1);
    return (int)SEC_MIN(wanted, config->data.unroll);
}
