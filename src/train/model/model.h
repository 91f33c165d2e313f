/* A model: an embedding if it reads symbols, a stack of layers, a linear head, and any modules of synthetic gradients.
 * A layer is an LSTM, or for data with no time a linear map with batch norm and ReLU. */
#ifndef SEC_TRAIN_MODEL_MODEL_H
#define SEC_TRAIN_MODEL_MODEL_H

#include "core/tensor.h"
#include "core/random.h"
#include "train/model/config.h"

enum { SEC_MAX_LAYERS = 32, SEC_MAX_BLOCKS = 3 * SEC_MAX_LAYERS + 2, SEC_BLOCK_PARAMS = 4 };

typedef enum { SEC_EMBEDDING, SEC_LAYER, SEC_HEAD, SEC_TIME_MODULE, SEC_LAYER_MODULE, SEC_ROLES } sec_role;

typedef struct {
    char name[48];         /* its path in a checkpoint */
    secant_tensor tensor;  /* with no data */
    int64_t offset;        /* in its block */
    double centre, spread; /* it starts uniform within `spread` of `centre`; a spread of -1 is the standard normal */
} sec_param;

/* Parameters that are reduced and updated together. They lie in one array, each on a 64-byte boundary. */
typedef struct {
    char name[16];
    sec_role role;
    int stage; /* the layer that it goes with */
    int params;
    sec_param param[SEC_BLOCK_PARAMS];
    int64_t start, size; /* in the array of all blocks */
} sec_block;

typedef struct {
    secant_dtype dtype;
    sec_data_form form;
    int64_t embed, hidden, module_hidden;
    int layers, dni;
    int blocks;
    sec_block block[SEC_MAX_BLOCKS];
    int at[SEC_ROLES][SEC_MAX_LAYERS]; /* the block of a role in a stage, or -1 */
    int64_t size;
} sec_model;

/* The configuration must be settled. */
void sec_model_plan(sec_model *model, const sec_config *config, const sec_data_form *form);

/* A block's first weights, as PyTorch draws them, except that embeddings of words, each of which is seldom
 * updated, start small, and that a module's last layer starts at zero. */
void sec_model_initialise(const sec_block *block, uint64_t seed, sec_random *random, double *weights);

/* How many vectors of `hidden` numbers a module predicts: the gradient of h, of c, and with aux the next of both. */
static inline int sec_module_parts(const sec_model *model, sec_role role) {
    return role == SEC_LAYER_MODULE ? 1 : model->dni == SEC_DNI_AUX ? 4 : 2;
}

static inline int64_t sec_layer_inputs(const sec_model *model, int l) {
    return l ? model->hidden : model->form.symbols ? model->embed : model->form.inputs;
}

#endif
