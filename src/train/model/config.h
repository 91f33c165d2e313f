/* What a training run is told, from flags or from a checkpoint. */
#ifndef SEC_TRAIN_MODEL_CONFIG_H
#define SEC_TRAIN_MODEL_CONFIG_H

#include "core/dtype.h"
#include "core/option.h"
#include "datasets/dataset.h"

enum { SEC_SGD, SEC_MOMENTUM, SEC_ADAM };
enum { SEC_DNI_OFF, SEC_DNI_ON, SEC_DNI_AUX, SEC_DNI_CONDITIONAL };
enum { SEC_THROUGH_TIME, SEC_BETWEEN_LAYERS, SEC_BOTH_WAYS };
enum { SEC_BY_DATA, SEC_BY_LAYERS };
enum { SEC_DENSE, SEC_SPARSE };

typedef struct {
    sec_data_settings data;
    int64_t hidden, embed, layers, steps, threads, save_every, dni_hidden, fidelity_every;
    int optimizer, embedding, parallel, dni, dni_at;
    double lr, clip, dni_scale, dni_lr, update_probability;
    bool fidelity, takes_own_dtype; /* the second: a device that lacks `dtype` computes in its own */
    int guard;
    secant_dtype dtype; /* 0: the device's own */
    const char *devices, *out;
} sec_config;

/* The tag of each option: what a resumed run may do with it, and where a checkpoint keeps it. */
enum {
    SEC_FIXED,  /* part of the model or of its state; in `config` */
    SEC_RECIPE, /* may change; in `config` */
    SEC_RUN     /* says how the run was made, not what it computes; in `run` */
};

extern const sec_option sec_config_options[];
extern const sec_config sec_config_default;

/* Whether `given`, a bit for each option, has that of the field at an offset. */
bool sec_config_gives(uint64_t given, size_t offset);

/* Gives the options whose bits are not set in `given` the values that suit the task and the other options. */
void sec_config_settle(sec_config *config, uint64_t given);

/* Fails on options that do not go together. */
int sec_config_check(const sec_config *config);

static inline bool sec_config_is_pipelined(const sec_config *c) {
    return c->parallel == SEC_BY_LAYERS && c->dni && c->dni_at != SEC_THROUGH_TIME && c->layers > 1;
}

/* The options of `run`, or else those of `config`, as a JSON object. NULL if memory runs out. */
const char *sec_config_json(const sec_config *config, bool of_run, sec_pool *pool);
int sec_config_parse(sec_config *config, const char *json, sec_pool *pool);

/* Takes over the options whose bits are set in `given`; a fixed one must agree. */
int sec_config_override(sec_config *config, const sec_config *flags, uint64_t given, sec_pool *pool);

#endif
