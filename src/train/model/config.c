#include "train/model/config.h"

#include "core/text.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>

static const char *const optimizers[] = {"sgd", "momentum", "adam", NULL}, *const embeddings[] = {"dense", "sparse",
                                                                                                  NULL};
static const char *const modules[] = {"off", "on", "aux", "conditional", NULL}, *const places[] = {"time", "layers",
                                                                                                   "both", NULL};
static const char *const splits[] = {"data", "layers", NULL}, *const switches[] = {"off", "on", NULL};

#define AT(field) offsetof(sec_config, field)

const sec_option sec_config_options[] = {
    {"task", "TASK", "what to learn", SEC_CHOICE, AT(data.task), 0, 0, sec_task_names, SEC_FIXED},
    {"data", "PATH", "the training data", SEC_WORD, AT(data.data), 0, 0, NULL, SEC_RUN},
    {"valid", "PATH", "the validation data, in place of the last tenth", SEC_WORD, AT(data.valid), 0, 0, NULL, SEC_RUN},
    {"hidden", "N", "units in a layer", SEC_WHOLE, AT(hidden), 1, 1 << 16, NULL, SEC_FIXED},
    {"embed", "N", "width of the embedding", SEC_WHOLE, AT(embed), 1, 1 << 16, NULL, SEC_FIXED},
    {"layers", "N", "stacked layers", SEC_WHOLE, AT(layers), 1, 32, NULL, SEC_FIXED},
    {"unroll", "T", "time steps in a window", SEC_WHOLE, AT(data.unroll), 1, 1 << 20, NULL, SEC_RECIPE},
    {"batch", "N", "sequences in a window", SEC_WHOLE, AT(data.batch), 1, 1 << 20, NULL, SEC_FIXED},
    {"steps", "N", "the step to stop at, counted from the start of training", SEC_WHOLE, AT(steps), 0, 1e9, NULL,
     SEC_RUN},
    {"optimizer", "NAME", "the update rule", SEC_CHOICE, AT(optimizer), 0, 0, optimizers, SEC_FIXED},
    {"lr", "X", "the learning rate", SEC_NUMBER, AT(lr), 0, 1e300, NULL, SEC_RECIPE},
    {"clip", "X", "the largest gradient norm; 0 is off", SEC_NUMBER, AT(clip), 0, 1e300, NULL, SEC_RECIPE},
    {"dtype", "T", "f32, or f64 (the default on ref)", SEC_DTYPE, AT(dtype), 0, 0, NULL, SEC_FIXED},
    {"seed", "N", "the seed of the weights and the data", SEC_WHOLE, AT(data.seed), 0, 0x1p63, NULL, SEC_FIXED},
    {"bits", "N", "bits in a vector to copy", SEC_WHOLE, AT(data.bits), 1, 64, NULL, SEC_FIXED},
    {"label-noise", "P", "the chance that a training label is a random one", SEC_NUMBER, AT(data.label_noise), 0, 1,
     NULL, SEC_RECIPE},
    {"embedding", "KIND", "its gradient and update; sparse for sentiment", SEC_CHOICE, AT(embedding), 0, 0, embeddings,
     SEC_RECIPE},
    {"dni", "MODULE", "synthetic gradients", SEC_CHOICE, AT(dni), 0, 0, modules, SEC_FIXED},
    {"dni-at", "WHERE", "what they decouple; layers for images, both with --parallel layers", SEC_CHOICE, AT(dni_at), 0,
     0, places, SEC_FIXED},
    {"dni-scale", "X", "the weight of the synthetic gradient through time", SEC_NUMBER, AT(dni_scale), 0, 1e6, NULL,
     SEC_RECIPE},
    {"dni-hidden", "N", "units in a module's hidden layer (as --hidden)", SEC_WHOLE, AT(dni_hidden), 1, 1 << 16, NULL,
     SEC_FIXED},
    {"dni-lr", "X", "the modules' learning rate (as --lr)", SEC_NUMBER, AT(dni_lr), 0, 1e300, NULL, SEC_RECIPE},
    {"update-probability", "P", "the chance that a layer goes back and updates in a step", SEC_NUMBER,
     AT(update_probability), 0, 1, NULL, SEC_RECIPE},
    {"fidelity", NULL, "report how like the full gradient the one in use is", SEC_SWITCH, AT(fidelity), 0, 0, NULL,
     SEC_RUN},
    {"fidelity-every", "N", "steps between those probes", SEC_WHOLE, AT(fidelity_every), 1, 1e9, NULL, SEC_RUN},
    {"guard", "STATE", "stop at a step that is not finite, and name the op", SEC_CHOICE, AT(guard), 0, 0, switches,
     SEC_RUN},
    {"parallel", "HOW", "what the devices split", SEC_CHOICE, AT(parallel), 0, 0, splits, SEC_RUN},
    {"devices", "LIST", "where to compute, such as cpu:0,cpu:1", SEC_WORD, AT(devices), 0, 0, NULL, SEC_RUN},
    {"threads", "N", "threads of a CPU device (its share of the cores)", SEC_WHOLE, AT(threads), 1, 256, NULL, SEC_RUN},
    {"out", "FILE", "the checkpoint to write; %d stands for the step", SEC_WORD, AT(out), 0, 0, NULL, SEC_RUN},
    {"save-every", "N", "also save after every N steps", SEC_WHOLE, AT(save_every), 0, 1e9, NULL, SEC_RUN},
    {0}};

const sec_config sec_config_default = {.data = {.batch = 32, .unroll = 32, .seed = 1, .bits = 8},
                                       .hidden = 128,
                                       .embed = 64,
                                       .layers = 1,
                                       .steps = 1000,
                                       .optimizer = SEC_ADAM,
                                       .lr = 0.002,
                                       .clip = 5,
                                       .dni_scale = 0.1,
                                       .update_probability = 1,
                                       .fidelity_every = 17,
                                       .guard = true,
                                       .devices = "cpu"};

bool sec_config_gives(uint64_t given, size_t offset) {
    int k = 0;
    while (sec_config_options[k].offset != offset) k++;
    return given >> k & 1;
}

void sec_config_settle(sec_config *c, uint64_t given) {
    static const struct {
        int64_t hidden, layers, unroll, batch;
    } usual[] = {
        [SEC_TEXT_TASK] = {128, 1, 32, 32}, [SEC_COPY] = {64, 1, 20, 64},    [SEC_REPEAT_COPY] = {64, 1, 20, 64},
        [SEC_ROWS] = {128, 1, 28, 64},      [SEC_IMAGES] = {256, 3, 1, 256}, [SEC_SENTIMENT] = {64, 3, 64, 32}};
    const int task = c->data.task;
    if (!sec_config_gives(given, AT(hidden))) c->hidden = usual[task].hidden;
    if (!sec_config_gives(given, AT(layers))) c->layers = usual[task].layers;
    if (!sec_config_gives(given, AT(data.unroll)) || task == SEC_IMAGES) c->data.unroll = usual[task].unroll;
    if (!sec_config_gives(given, AT(data.batch))) c->data.batch = usual[task].batch;
    if (!sec_config_gives(given, AT(embedding))) c->embedding = task == SEC_SENTIMENT ? SEC_SPARSE : SEC_DENSE;
    if (!sec_config_gives(given, AT(dni_hidden))) c->dni_hidden = c->hidden;
    if (!sec_config_gives(given, AT(dni_lr))) c->dni_lr = c->lr;
    if (!sec_config_gives(given, AT(dni_at)))
        c->dni_at = task == SEC_IMAGES                       ? SEC_BETWEEN_LAYERS
                    : c->dni && c->parallel == SEC_BY_LAYERS ? SEC_BOTH_WAYS
                                                             : SEC_THROUGH_TIME;
}

int sec_config_check(const sec_config *c) {
    const sec_data_form *form = &sec_tasks[c->data.task]->form;
    const char *task = sec_task_names[c->data.task];
    if (c->save_every && !c->out) return SEC_FAIL("--save-every needs --out FILE");
    if (form->is_flat && c->data.unroll != 1) return SEC_FAIL("--task %s has no time to unroll", task);
    if (form->is_flat && c->data.batch < 2) return SEC_FAIL("--task %s needs --batch 2 or more, for batch norm", task);
    if (!c->dni) return 0;
    if (form->is_flat && c->dni_at != SEC_BETWEEN_LAYERS)
        return SEC_FAIL("--task %s has no time, so it takes --dni-at layers", task);
    if (c->dni_at == SEC_BETWEEN_LAYERS && c->layers < 2)
        return SEC_FAIL("DNI between layers needs --layers 2 or more");
    if (c->dni_at == SEC_BETWEEN_LAYERS && c->dni == SEC_DNI_AUX) return SEC_FAIL("--dni aux is for DNI through time");
    return c->dni == SEC_DNI_CONDITIONAL && form->is_binary
               ? SEC_FAIL("--dni conditional needs labels, which --task %s lacks", task)
               : 0;
}

/* A path need not be UTF-8, as JSON must; such a one is stored as a list of its bytes. */
static json_t *json_of(const sec_option *option, const sec_config *config) {
    const void *field = (const char *)config + option->offset;
    char text[PATH_MAX] = "";
    if (option->kind == SEC_WHOLE) return json_integer(*(const int64_t *)field);
    if (option->kind == SEC_NUMBER) return json_real(*(const double *)field);
    if (option->kind == SEC_SWITCH) return json_boolean(*(const bool *)field);
    sec_option_append(text, sizeof text, option, config);
    json_t *value = *text ? json_string(text) : json_null();
    if (value) return value;
    value = json_array();
    for (const char *c = text; *c; c++) json_array_append_new(value, json_integer((unsigned char)*c));
    return value;
}

const char *sec_config_json(const sec_config *config, bool of_run, sec_pool *pool) {
    json_t *object = json_object();
    int failed = 0;
    for (const sec_option *option = sec_config_options; option->name; option++)
        if ((option->tag == SEC_RUN) == of_run)
            failed |= json_object_set_new(object, option->name, json_of(option, config));
    /* 15 digits print 0.005 as it was typed; 17 are for when they lose something. */
    char *text = failed ? NULL : json_dumps(object, JSON_REAL_PRECISION(15));
    json_t *back = text ? json_loads(text, 0, NULL) : NULL;
    if (text && !json_equal(object, back)) free(text), text = json_dumps(object, JSON_REAL_PRECISION(17));
    const char *copy = text ? sec_pool_print(pool, "%s", text) : (sec_set_message("out of memory"), NULL);
    free(text);
    json_decref(back);
    json_decref(object);
    return copy;
}

static int take(sec_config *config, const sec_option *option, const json_t *value, sec_pool *pool) {
    char text[PATH_MAX] = "";
    if (!value || json_is_null(value)) return 0;
    if (json_is_string(value)) SEC_PRINT(text, "%s", json_string_value(value));
    if (json_is_boolean(value)) SEC_PRINT(text, "%s", json_is_true(value) ? "true" : "false");
    if (json_is_integer(value)) SEC_PRINT(text, "%lld", (long long)json_integer_value(value));
    if (json_is_real(value)) sec_append_real(text, sizeof text, json_real_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        SEC_APPEND(text, "%c", (int)json_integer_value(json_array_get(value, i)));
    return sec_option_set(option, config, text, pool);
}

int sec_config_parse(sec_config *config, const char *json, sec_pool *pool) {
    json_error_t error;
    json_t *object = json_loads(json, 0, &error);
    int status = json_is_object(object) ? 0 : SEC_FAIL("%s", object ? "it is not a JSON object" : error.text);
    for (const sec_option *option = sec_config_options; !status && option->name; option++)
        status = take(config, option, json_object_get(object, option->name), pool);
    json_decref(object);
    return status;
}

int sec_config_override(sec_config *config, const sec_config *flags, uint64_t given, sec_pool *pool) {
    for (int k = 0; sec_config_options[k].name; k++) {
        const sec_option *option = &sec_config_options[k];
        char stored[PATH_MAX] = "", wanted[PATH_MAX] = "";
        if (!(given >> k & 1)) continue;
        sec_option_append(stored, sizeof stored, option, config);
        sec_option_append(wanted, sizeof wanted, option, flags);
        if (option->tag == SEC_FIXED && strcmp(stored, wanted) != 0)
            return SEC_FAIL("--%s %s does not fit the checkpoint, which has --%s %s", option->name, wanted,
                            option->name, stored);
        SEC_TRY(sec_option_set(option, config, wanted, pool));
    }
    return 0;
}
