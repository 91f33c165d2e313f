/* What a training run is told, from flags or from a checkpoint. */
#ifndef SEC_TRAIN_CONFIG_H
#define SEC_TRAIN_CONFIG_H

#include "core/dtype.h"
#include "core/option.h"
#include "datasets/dataset.h"

enum { SEC_SGD, SEC_MOMENTUM, SEC_ADAM };

typedef struct {
    sec_data_settings data;
    int64_t hidden, embed, layers, steps, threads, save_every;
    int optimizer;
    double lr, clip;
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

/* The options of `run`, or else those of `config`, as a JSON object. NULL if memory runs out. */
const char *sec_config_json(const sec_config *config, bool of_run, sec_pool *pool);
int sec_config_parse(sec_config *config, const char *json, sec_pool *pool);

/* Takes over the options whose bits are set in `given`; a fixed one must agree. */
int sec_config_override(sec_config *config, const sec_config *flags, uint64_t given, sec_pool *pool);

#endif
