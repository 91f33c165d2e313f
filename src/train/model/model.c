/* Laying out a model's parameters, and drawing their initial values. */
#include "train/model/model.h"

#include "core/text.h"

#include <math.h>
#include <xxhash.h>

enum {
    LSTM_GATES = 4,
    PARAM_ALIGNMENT = 32 /* elements, which are a multiple of 64 bytes in every float dtype */
};

static const sec_initialiser ZEROS = {.centre = 0};
static const sec_initialiser ONES = {.centre = 1};
static const sec_initialiser STANDARD_NORMAL = {.is_normal = true};
static const sec_initialiser SMALL_UNIFORM = {.spread = 0.1};

/* PyTorch's default for a linear map with so many inputs, and for an LSTM with so many units. */
static sec_initialiser uniform_for_width(int64_t width) {
    return (sec_initialiser){.spread = 1 / sqrt((double)width)};
}

int sec_dni_parts(const sec_model *model, sec_role role) {
    if (role == SEC_LAYER_DNI) return 1;
    return model->dni == SEC_DNI_AUX ? 4 : 2;
}

int64_t sec_layer_inputs(const sec_model *model, int layer) {
    if (layer > 0) return model->hidden;
    return model->form.symbols ? model->embed : model->form.inputs;
}

/* Starts a group, to which the parameters that follow are added. */
static void begin_group(sec_model *model, sec_role role, int stage, const char *name) {
    sec_param_group *group = &model->group[model->groups];
    model->group_of[role][stage] = model->groups;
    model->groups++;

    *group = (sec_param_group){.role = role, .stage = stage, .start = model->size};
    SEC_PRINT(group->name, "%s", name);
    const bool is_one_of_several = role != SEC_EMBEDDING && role != SEC_HEAD;
    if (is_one_of_several) SEC_APPEND(group->name, "%d", stage);
}

static void add_param(sec_model *model, const char *name, int rank, const int64_t *shape, sec_initialiser initialiser) {
    sec_param_group *group = &model->group[model->groups - 1];
    sec_param *param = &group->param[group->params];
    group->params++;

    *param = (sec_param){
        .tensor = sec_tensor(NULL, model->dtype, rank, shape),
        .offset = group->size,
        .initialiser = initialiser,
    };
    SEC_PRINT(param->name, "%s/%s/%s", sec_param_group_is_dni(group) ? "dni" : "params", group->name, name);

    const int64_t count = secant_count(&param->tensor);
    group->size += (count + PARAM_ALIGNMENT - 1) / PARAM_ALIGNMENT * PARAM_ALIGNMENT;
    model->size = group->start + group->size;
}

static void add_vector(sec_model *model, const char *name, int64_t length, sec_initialiser initialiser) {
    add_param(model, name, 1, &length, initialiser);
}

static void add_matrix(sec_model *model, const char *name, int64_t rows, int64_t columns, sec_initialiser initialiser) {
    add_param(model, name, 2, (int64_t[]){rows, columns}, initialiser);
}

/* The functions below add each group's parameters in the order of its enum in model.h. */

static void add_embedding(sec_model *model) {
    const bool reads_characters = model->form.is_streaming;
    begin_group(model, SEC_EMBEDDING, 0, "embedding");
    add_matrix(model, "weight", model->form.symbols, model->embed, reads_characters ? STANDARD_NORMAL : SMALL_UNIFORM);
}

static void add_dense_layer(sec_model *model, int layer) {
    const int64_t inputs = sec_layer_inputs(model, layer);
    begin_group(model, SEC_LAYER, layer, "dense");
    add_matrix(model, "weight", model->hidden, inputs, uniform_for_width(inputs));
    add_vector(model, "norm_weight", model->hidden, ONES);
    add_vector(model, "norm_bias", model->hidden, ZEROS);
}

static void add_lstm_layer(sec_model *model, int layer) {
    const int64_t gate_units = LSTM_GATES * model->hidden;
    const sec_initialiser uniform = uniform_for_width(model->hidden);
    begin_group(model, SEC_LAYER, layer, "lstm");
    add_matrix(model, "weight_ih", gate_units, sec_layer_inputs(model, layer), uniform);
    add_matrix(model, "weight_hh", gate_units, model->hidden, uniform);
    add_vector(model, "bias", gate_units, uniform);
}

static void add_head_params(sec_model *model) {
    const sec_initialiser uniform = uniform_for_width(model->hidden);
    add_matrix(model, "weight", model->form.classes, model->hidden, uniform);
    add_vector(model, "bias", model->form.classes, uniform);
}

/* A local module is a head. A conditional one is one linear map of the activation and the label. Any other has a hidden
 * layer. */
static void add_dni_module(sec_model *model, sec_role role, int layer) {
    const int64_t outputs = sec_dni_parts(model, role) * model->hidden;
    begin_group(model, role, layer, role == SEC_TIME_DNI ? "time" : "layer");

    if (model->dni == SEC_DNI_LOCAL) {
        add_head_params(model);
    } else if (model->dni == SEC_DNI_CONDITIONAL) {
        add_matrix(model, "weight", outputs, model->hidden, ZEROS);
        add_vector(model, "bias", outputs, ZEROS);
        add_matrix(model, "label_weight", model->form.classes, outputs, ZEROS);
    } else {
        const sec_initialiser uniform = uniform_for_width(model->hidden);
        add_matrix(model, "hidden_weight", model->dni_hidden, model->hidden, uniform);
        add_vector(model, "hidden_bias", model->dni_hidden, uniform);
        add_matrix(model, "weight", outputs, model->dni_hidden, ZEROS);
        add_vector(model, "bias", outputs, ZEROS);
    }
}

static void add_dni_modules(sec_model *model, int dni_at) {
    for (int layer = 0; layer < model->layers; layer++) {
        const bool has_layer_above = layer + 1 < model->layers;
        if (dni_at != SEC_BETWEEN_LAYERS) add_dni_module(model, SEC_TIME_DNI, layer);
        if (dni_at != SEC_THROUGH_TIME && has_layer_above) add_dni_module(model, SEC_LAYER_DNI, layer);
    }
}

void sec_model_plan(sec_model *model, const sec_config *config, const sec_data_form *form) {
    *model = (sec_model){
        .dtype = config->dtype,
        .form = *form,
        .embed = config->embed,
        .hidden = config->hidden,
        .dni_hidden = config->dni_hidden,
        .layers = (int)config->layers,
        .dni = config->dni,
        .dni_feedback = config->dni_feedback,
    };
    for (int role = 0; role < SEC_ROLES; role++)
        for (int stage = 0; stage < SEC_MAX_LAYERS; stage++) model->group_of[role][stage] = SEC_NO_GROUP;

    if (model->form.symbols) add_embedding(model);
    for (int layer = 0; layer < model->layers; layer++) {
        if (model->form.is_feedforward)
            add_dense_layer(model, layer);
        else
            add_lstm_layer(model, layer);
    }
    begin_group(model, SEC_HEAD, model->layers - 1, "head");
    add_head_params(model);
    if (config->dni != SEC_DNI_OFF) add_dni_modules(model, config->dni_at);
}

static double draw(const sec_initialiser *initialiser, sec_random *random) {
    if (initialiser->is_normal) return sec_normal(random);
    return initialiser->centre + initialiser->spread * (2 * sec_uniform(random) - 1);
}

void sec_param_group_initialise(const sec_param_group *group, uint64_t seed, sec_random *random, double *weights) {
    for (int p = 0; p < group->params; p++) {
        const sec_param *param = &group->param[p];
        const int64_t count = secant_count(&param->tensor);

        /* A parameter's random stream goes by its name, so that adding DNI modules leaves the other weights alone. */
        sec_random_seed(random, seed, XXH3_64bits(param->name, strlen(param->name)));
        for (int64_t i = 0; i < count; i++) weights[param->offset + i] = draw(&param->initialiser, random);
    }
}
