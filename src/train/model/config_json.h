/* A training run's configuration as the JSON that a checkpoint stores. */
#ifndef SEC_TRAIN_MODEL_CONFIG_JSON_H
#define SEC_TRAIN_MODEL_CONFIG_JSON_H

#include "train/model/config.h"

/* A checkpoint keeps the options in two objects. */
typedef enum {
    SEC_CONFIG_SECTION, /* `config` has those tagged SEC_FIXED and SEC_RECIPE */
    SEC_RUN_SECTION     /* `run` has those tagged SEC_RUN */
} sec_config_section;

/* Returns the options of one section as the text of a JSON object, in the pool; or NULL if memory runs out. */
const char *sec_config_json(const sec_config *config, sec_config_section section, sec_pool *pool);

/* Sets the options that a JSON object names, and leaves the others as they are. Texts are copied into the pool. */
int sec_config_parse(sec_config *config, const char *json, sec_pool *pool);

#endif
