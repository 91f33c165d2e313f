#include "train/model/model.h"

#include "core/random.h"
#include "core/text.h"

#include <math.h>
#include <xxhash.h>

static void add_block(sec_model *model, sec_role role, int stage, const char *name, bool is_numbered) {
    sec_block *block = &model->block[model->at[role][stage] = model->blocks++];
    *block = (sec_block){.role = role, .stage = stage, .start = model->size};
    SEC_PRINT(block->name, is_numbered ? "%s%d" : "%s", name, stage);
}

static void add_param(sec_model *model, const char *name, int64_t rows, int64_t columns, double centre, double spread) {
    sec_block *block = &model->block[model->blocks - 1];
    sec_param *param = &block->param[block->params++];
    *param = (sec_param){"", sec_tensor(NULL, model->dtype, columns ? 2 : 1, (int64_t[]){rows, columns}), block->size,
                         centre, spread};
    SEC_PRINT(param->name, "%s/%s/%s", block->role > SEC_HEAD ? "dni" : "params", block->name, name);
    block->size += (secant_count(&param->tensor) + 31) / 32 * 32;
    model->size = block->start + block->size;
}

static void add_layer(sec_model *model, int l) {
    const int64_t H = model->hidden, inputs = sec_layer_inputs(model, l);
    const double spread = 1 / sqrt((double)(model->form.is_flat ? inputs : H));
    add_block(model, SEC_LAYER, l, model->form.is_flat ? "dense" : "lstm", true);
    if (model->form.is_flat) {
        add_param(model, "weight", H, inputs, 0, spread);
        add_param(model, "norm_weight", H, 0, 1, 0);
        add_param(model, "norm_bias", H, 0, 0, 0);
    } else {
        add_param(model, "weight_ih", 4 * H, inputs, 0, spread);
        add_param(model, "weight_hh", 4 * H, H, 0, spread);
        add_param(model, "bias", 4 * H, 0, 0, spread);
    }
}

/* The conditional module is one linear map of the activation and the label. */
static void add_module(sec_model *model, sec_role role, int l) {
    const int64_t H = model->hidden, outputs = sec_module_parts(model, role) * H, M = model->module_hidden;
    const bool is_linear = model->dni == SEC_DNI_CONDITIONAL;
    add_block(model, role, l, role == SEC_TIME_MODULE ? "time" : "layer", true);
    if (!is_linear) add_param(model, "hidden_weight", M, H, 0, 1 / sqrt((double)H));
    if (!is_linear) add_param(model, "hidden_bias", M, 0, 0, 1 / sqrt((double)H));
    add_param(model, "weight", outputs, is_linear ? H : M, 0, 0);
    add_param(model, "bias", outputs, 0, 0, 0);
    if (is_linear) add_param(model, "label_weight", model->form.classes, outputs, 0, 0);
}

void sec_model_plan(sec_model *model, const sec_config *config, const sec_data_form *form) {
    const int last = (int)config->layers - 1;
    *model = (sec_model){config->dtype,      *form,    config->embed, config->hidden,
                         config->dni_hidden, last + 1, config->dni,   .blocks = 0};
    memset(model->at, -1, sizeof model->at);
    if (form->symbols)
        add_block(model, SEC_EMBEDDING, 0, "embedding", false),
            add_param(model, "weight", form->symbols, model->embed, 0, form->is_streaming ? -1 : 0.1);
    for (int l = 0; l <= last; l++) add_layer(model, l);
    add_block(model, SEC_HEAD, last, "head", false);
    add_param(model, "weight", form->classes, model->hidden, 0, 1 / sqrt((double)model->hidden));
    add_param(model, "bias", form->classes, 0, 0, 1 / sqrt((double)model->hidden));
    for (int l = 0; config->dni && l <= last; l++) {
        if (config->dni_at != SEC_BETWEEN_LAYERS) add_module(model, SEC_TIME_MODULE, l);
        if (config->dni_at != SEC_THROUGH_TIME && l < last) add_module(model, SEC_LAYER_MODULE, l);
    }
}

/* Each parameter's stream goes by its name, so that adding modules leaves the rest as it was. */
void sec_model_initialise(const sec_block *block, uint64_t seed, sec_random *random, double *weights) {
    for (const sec_param *param = block->param; param < block->param + block->params; param++) {
        sec_random_seed(random, seed, XXH3_64bits(param->name, strlen(param->name)));
        for (int64_t i = 0, count = secant_count(&param->tensor); i < count; i++)
            weights[param->offset + i] = param->spread < 0
                                             ? sec_normal(random)
                                             : param->centre + param->spread * (2 * sec_uniform(random) - 1);
    }
}
