/* The parameters of a model, and their initial values. A model has an embedding if it reads symbols, a stack of layers,
 * a linear head, and any DNI modules. A layer is an LSTM, or in a feedforward model a linear map with batch norm and
 * ReLU. A stage is one layer with the parts that go with it. */
#ifndef SEC_TRAIN_MODEL_MODEL_H
#define SEC_TRAIN_MODEL_MODEL_H

#include "core/random.h"
#include "core/tensor.h"
#include "train/model/config.h"

enum {
    SEC_MAX_GROUPS = 3 * SEC_MAX_LAYERS + 2, /* each layer with two DNI modules, the embedding, and the head */
    SEC_MAX_GROUP_PARAMS = 4,
    SEC_NO_GROUP = -1
};

/* The part of a model that a parameter group belongs to. */
typedef enum {
    SEC_EMBEDDING,
    SEC_LAYER,
    SEC_HEAD,
    SEC_TIME_DNI,  /* predicts the gradient of a layer's state at the end of a window */
    SEC_LAYER_DNI, /* predicts the gradient of a layer's output */
    SEC_ROLES
} sec_role;

/* The positions of the parameters in each kind of group. */
enum { SEC_EMBEDDING_TABLE };

enum { SEC_LSTM_WEIGHT_IH, SEC_LSTM_WEIGHT_HH, SEC_LSTM_BIAS, SEC_LSTM_PARAMS };

enum { SEC_DENSE_WEIGHT, SEC_NORM_WEIGHT, SEC_NORM_BIAS };

enum { SEC_HEAD_WEIGHT, SEC_HEAD_BIAS };

enum { SEC_DNI_HIDDEN_WEIGHT, SEC_DNI_HIDDEN_BIAS, SEC_DNI_OUTPUT_WEIGHT, SEC_DNI_OUTPUT_BIAS };

enum { SEC_CONDITIONAL_WEIGHT, SEC_CONDITIONAL_BIAS, SEC_CONDITIONAL_LABEL_WEIGHT };

/* The distribution of a parameter's initial values. */
typedef struct {
    bool is_normal; /* the standard normal; otherwise uniform within `spread` of `centre` */
    double centre;
    double spread;
} sec_initialiser;

typedef struct {
    char name[48];        /* its path in a checkpoint */
    secant_tensor tensor; /* with no data */
    int64_t offset;       /* in its group's array, in elements */
    sec_initialiser initialiser;
} sec_param;

/* Parameters that are reduced and updated together. They lie in one array, each on a 64-byte boundary. */
typedef struct {
    char name[16];
    sec_role role;
    int stage;
    int params;
    sec_param param[SEC_MAX_GROUP_PARAMS];
    int64_t start; /* in the array of all groups */
    int64_t size;  /* in elements, with the padding */
} sec_param_group;

typedef struct {
    secant_dtype dtype;
    sec_data_form form;
    int64_t embed;
    int64_t hidden;
    int64_t dni_hidden;
    int layers;
    int dni; /* the choice of --dni */
    double dni_feedback;

    int groups;
    sec_param_group group[SEC_MAX_GROUPS];   /* in the order embedding, layers, head, DNI modules */
    int group_of[SEC_ROLES][SEC_MAX_LAYERS]; /* the position in `group` for a role and a stage, or SEC_NO_GROUP */
    int64_t size;                            /* of all groups together */
} sec_model;

/* Lays out the parameters of the model for a configuration, to which the defaults must have been applied. */
void sec_model_plan(sec_model *model, const sec_config *config, const sec_data_form *form);

/* Draws a group's initial weights as PyTorch does, except that embeddings of words, each of which is seldom updated,
 * start small, and that a DNI module's last layer starts at zero. It reseeds `random`. */
void sec_param_group_initialise(const sec_param_group *group, uint64_t seed, sec_random *random, double *weights);

static inline bool sec_param_group_is_dni(const sec_param_group *group) {
    return group->role == SEC_TIME_DNI || group->role == SEC_LAYER_DNI;
}

/* Returns whether a group is a DNI module that learns to predict gradients, as dni.h has it. A local one is a head. */
static inline bool sec_is_dni_predictor(const sec_model *model, int group) {
    return sec_param_group_is_dni(&model->group[group]) && model->dni != SEC_DNI_LOCAL;
}

/* Returns whether a group is a DNI module whose error trains its layer too. */
static inline bool sec_has_feedback(const sec_model *model, int group) {
    return model->dni_feedback > 0 && model->group[group].role == SEC_TIME_DNI;
}

/* Returns how many vectors of `hidden` numbers a DNI module predicts for each row. Between layers that is the gradient
 * of the output. Through time it is those of h and c, and with --dni aux also its own next prediction of both. */
int sec_dni_parts(const sec_model *model, sec_role role);

/* Returns the op that computes one layer of a recurrent model. */
static inline const char *sec_layer_op(const sec_model *model) {
    return model->form.has_lengths ? "lstm_lengths" : "lstm";
}

/* Returns the width of a layer's input. */
int64_t sec_layer_inputs(const sec_model *model, int layer);

#endif
