/* The configuration of a training run, which comes from flags or from a checkpoint. */
#ifndef SEC_TRAIN_MODEL_CONFIG_H
#define SEC_TRAIN_MODEL_CONFIG_H

#include "core/dtype.h"
#include "core/option.h"
#include "datasets/dataset.h"

enum { SEC_MAX_LAYERS = 32, SEC_MAX_SPANS = 64 };

/* The choices of --optimizer. */
enum { SEC_SGD, SEC_MOMENTUM, SEC_ADAM };

/* The choices of --embedding. */
enum { SEC_DENSE, SEC_SPARSE };

/* The choices of --dni. DNI, or decoupled neural interfaces, is training with synthetic gradients: see dni.h. */
enum { SEC_DNI_OFF, SEC_DNI_ON, SEC_DNI_AUX, SEC_DNI_CONDITIONAL, SEC_DNI_LOCAL };

/* The choices of --dni-at. */
enum { SEC_THROUGH_TIME, SEC_BETWEEN_LAYERS, SEC_BOTH_WAYS };

/* The choices of --precision. */
enum { SEC_FULL_PRODUCTS, SEC_MIXED_PRODUCTS };

/* The choices of --parallel. */
enum { SEC_BY_DATA, SEC_BY_LAYERS };

/* Most fields hold the option of the same name, which sec_config_options describes. A choice is held as an int. */
typedef struct {
    sec_data_settings data;

    /* The model. */
    int64_t hidden;
    int64_t embed;
    int64_t layers;
    secant_dtype dtype;   /* 0 for the device's own */
    bool takes_own_dtype; /* a device that lacks `dtype` computes in its own */
    int precision;

    /* The updates. */
    int optimizer;
    int embedding;
    double lr;
    double clip;
    double update_probability;

    /* Synthetic gradients. */
    int dni;
    int dni_at;
    int64_t dni_hidden;
    double dni_scale;
    double dni_lr;
    double dni_feedback;
    bool fidelity;
    int64_t fidelity_every;

    /* The run. */
    int64_t steps;
    int guard; /* off or on */
    int parallel;
    int64_t spans;        /* 0 to have them chosen */
    bool calls_each_span; /* even a spanwise kernel gets a call for each span, to match another trainer's calls */
    const char *devices;
    int64_t threads;
    const char *out;
    int64_t save_every;
} sec_config;

/* The `tag` of each option, which says what a resumed run may do with it. */
enum {
    SEC_FIXED,  /* part of the model or of its state, so it cannot change */
    SEC_RECIPE, /* affects what is computed, and may change */
    SEC_RUN     /* says how the run was made, not what it computes */
};

/* Below, `given` has bit k set if the user gave option k of this table. */
extern const sec_option sec_config_options[];

/* The defaults that do not depend on the task or on other options. */
extern const sec_config sec_config_default;

/* Returns whether the option for the field at an offset in sec_config was given. */
bool sec_config_is_given(uint64_t given, size_t offset);

/* Gives the options that were not given the values that suit the task and the other options. */
void sec_config_apply_defaults(sec_config *config, uint64_t given);

/* Fails on options that do not go together. */
int sec_config_check(const sec_config *config);

/* Takes the options that were given from `flags` into a checkpoint's configuration. Fails if a fixed one differs. */
int sec_config_override(sec_config *config, const sec_config *flags, uint64_t given, sec_pool *pool);

/* Returns whether the layers are spread over the devices and decoupled by DNI, so that none waits for another. */
bool sec_config_is_pipelined(const sec_config *config);

/* Returns into how many spans of time a window is cut, so that so many devices can work on its layers at once. */
int sec_config_spans(const sec_config *config, int devices);

#endif
