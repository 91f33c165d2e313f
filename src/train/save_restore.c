/* Saving and restoring walk the same list of tensors, so that they cannot come to disagree. To "transfer" a tensor is
 * to save it or to restore it, whichever the walk is for. */
#include "train/save_restore.h"

#include "core/text.h"
#include "store/checksums.h"
#include "store/writer.h"
#include "train/model/config_json.h"
#include "train/state/shards.h"
#include "verify/compare/stats.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

enum { NAME_SIZE = 128 };

/* In place of the index of a moment, this stands for the weights themselves. */
enum { NO_MOMENT = -1 };

typedef enum { SAVING, RESTORING } direction;

typedef struct {
    direction direction;
    sec_trainer_state *state;
    sec_writer *writer;         /* when saving */
    sec_checkpoint *checkpoint; /* when restoring */
} state_walk;

/* Returns SEC_FOUND, with the place, if a tensor has a NaN or an Inf. */
static int check_finite(const char *name, secant_tensor tensor) {
    sec_stats stats = {0};
    int64_t first_of_kind[SEC_NONFINITE_KINDS];
    sec_stats_add(&stats, tensor.data, tensor.dtype, secant_count(&tensor), first_of_kind);
    if (stats.finite == secant_count(&tensor)) return 0;

    /* A kind that does not occur has the position -1. */
    int64_t position = 0;
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) position = SEC_MAX(position, first_of_kind[kind]);

    int64_t index[SECANT_MAX_RANK];
    char place[256] = "";
    sec_unravel(position, tensor.shape, tensor.rank, index);
    sec_append_list(place, sizeof place, index, tensor.rank);
    return SEC_STATUS(SEC_FOUND, "%s is not finite at %s, so no checkpoint was written", name, place);
}

/* Reads a tensor. A side of a comparison whose device lacks f32 computes in f64, and gets the values widened. */
static int restore_host_tensor(const state_walk *walk, const char *name, secant_tensor tensor) {
    const sec_entry *entry = sec_file_find(&walk->checkpoint->file, name);
    const bool has_other_dtype = walk->checkpoint->model.dtype != walk->state->model.dtype;
    const bool needs_widening = has_other_dtype && entry && entry->dtype == SECANT_F32 && tensor.dtype == SECANT_F64;
    if (!needs_widening) return sec_checkpoint_read(walk->checkpoint, name, tensor);

    secant_tensor stored = tensor;
    stored.dtype = walk->checkpoint->model.dtype;
    return sec_checkpoint_read_doubles(walk->checkpoint, name, stored, tensor.data);
}

static int transfer_host_tensor(const state_walk *walk, const char *name, secant_tensor tensor) {
    if (walk->direction == RESTORING) return restore_host_tensor(walk, name, tensor);

    SEC_TRY(check_finite(name, tensor));
    sec_writer_tensor(walk->writer, name, tensor);
    return 0;
}

static int transfer_host_vector(const state_walk *walk, const char *name, void *data, secant_dtype dtype,
                                int64_t count) {
    return transfer_host_tensor(walk, name, sec_tensor(data, dtype, 1, &count));
}

/* One parameter's weights, or one of the optimizer's moments for them. */
typedef struct {
    int group;
    int moment; /* or NO_MOMENT */
    const sec_param *param;
} param_array;

static void *address_on_device(const sec_optimizer *optimizer, const param_array *array) {
    void *whole_group =
        array->moment == NO_MOMENT ? optimizer->stored_weights : optimizer->stored_moment[array->moment];
    return sec_graph_at(&optimizer->graph, whole_group, array->param->offset);
}

/* Transfers an array by way of the host tensor `staged`. It is saved from replica 0, and restored to every replica. */
static int transfer_staged_param(const state_walk *walk, const param_array *array, const char *name,
                                 secant_tensor staged) {
    const sec_trainer_state *state = walk->state;
    const size_t bytes = sec_tensor_bytes(&staged);

    if (walk->direction == SAVING) {
        const sec_optimizer *optimizer = &state->replica[0].optimizer[array->group];
        sec_device *device = sec_graph_device(&optimizer->graph);
        SEC_TRY(sec_device_fetch(device, staged.data, address_on_device(optimizer, array), bytes));
        return transfer_host_tensor(walk, name, staged);
    }

    SEC_TRY(transfer_host_tensor(walk, name, staged));
    for (int r = 0; r < state->replicas; r++) {
        const sec_optimizer *optimizer = &state->replica[r].optimizer[array->group];
        sec_device *device = sec_graph_device(&optimizer->graph);
        SEC_TRY(sec_device_fetch(device, address_on_device(optimizer, array), staged.data, bytes));
    }
    return 0;
}

/* The moment m of params/head/weight is named optimizer/m/head/weight. */
static int transfer_param(const state_walk *walk, const param_array *array) {
    char name[NAME_SIZE];
    if (array->moment == NO_MOMENT) {
        SEC_PRINT(name, "%s", array->param->name);
    } else {
        const char *moment_name = walk->state->replica[0].optimizer[array->group].moment_name[array->moment];
        SEC_PRINT(name, "optimizer/%s%s", moment_name, strchr(array->param->name, '/'));
    }

    secant_tensor staged = array->param->tensor;
    staged.data = malloc(sec_tensor_bytes(&staged));
    if (!staged.data) return SEC_FAIL("out of memory");

    const int status = transfer_staged_param(walk, array, name, staged);
    free(staged.data);
    return status;
}

/* Transfers the weights of a group's parameters, and then each moment of them. */
static int transfer_group(const state_walk *walk, int group_index) {
    const sec_param_group *group = &walk->state->model.group[group_index];
    const int moments = walk->state->replica[0].optimizer[group_index].moments;

    for (int moment = NO_MOMENT; moment < moments; moment++)
        for (int p = 0; p < group->params; p++) {
            const param_array array = {.group = group_index, .moment = moment, .param = &group->param[p]};
            SEC_TRY(transfer_param(walk, &array));
        }
    return 0;
}

/* Returns the name of the parameter group of a stage's layer, such as "lstm0". */
static const char *layer_name(const sec_model *model, int stage) {
    return model->group[model->group_of[SEC_LAYER][stage]].name;
}

static int transfer_shards_through(const state_walk *walk, int stage, sec_sharded_array array, const char *name,
                                   sec_pool *scratch) {
    secant_tensor tensor = sec_shards_tensor(walk->state, stage, array);
    tensor.data = sec_pool_alloc(scratch, 1, sec_tensor_bytes(&tensor));
    double *values = SEC_NEW(scratch, double, secant_count(&tensor));
    if (scratch->failed) return SEC_FAILED;

    if (walk->direction == SAVING) {
        SEC_TRY(sec_shards_gather(walk->state, stage, array, values));
        sec_tensor_set(&tensor, values);
        return transfer_host_tensor(walk, name, tensor);
    }

    SEC_TRY(transfer_host_tensor(walk, name, tensor));
    sec_tensor_get(&tensor, values);
    return sec_shards_scatter(walk->state, stage, array, values);
}

/* Transfers an array of which each replica has a shard. It is stored whole, so any number of devices can resume. */
static int transfer_shards(const state_walk *walk, int stage, sec_sharded_array array, const char *short_name) {
    char name[NAME_SIZE];
    SEC_PRINT(name, "state/%s/%s", layer_name(&walk->state->model, stage), short_name);

    sec_pool scratch = {0};
    const int status = transfer_shards_through(walk, stage, array, name, &scratch);
    sec_pool_free(&scratch);
    return status;
}

/* Transfers what the DNI module below a stage of a pipeline has yet to learn from: that stage's latest input, its
 * gradient, and its labels. A run that changes its schedule or its window does without them. */
static int transfer_pending_lesson(const state_walk *walk, int stage) {
    sec_trainer_state *state = walk->state;
    if (walk->direction == RESTORING) {
        const sec_config *saved = &walk->checkpoint->config;
        if (!sec_config_is_pipelined(saved) || saved->data.unroll != state->config.data.unroll) return 0;
    }

    SEC_TRY(transfer_shards(walk, stage, SEC_STAGE_INPUT, "input"));
    SEC_TRY(transfer_shards(walk, stage, SEC_STAGE_INPUT_GRADIENT, "input_gradient"));

    char name[NAME_SIZE];
    sec_upload *labels = &sec_replica_dni_module(&state->replica[0], SEC_LAYER_DNI, stage - 1)->predict_labels;
    SEC_PRINT(name, "state/%s/labels", layer_name(&state->model, stage));
    SEC_TRY(transfer_host_vector(walk, name, labels->values, SECANT_F64, labels->count));

    /* Labels index a table, so those from a file must be kept in range. */
    const double last_class = (double)state->model.form.classes - 1;
    for (int64_t n = 0; n < labels->count; n++) labels->values[n] = fmin(fmax(labels->values[n], 0), last_class);
    return 0;
}

/* Transfers the window that DNI's feedback will go back through. A run that turns that on, or changes its window, does
 * without it. */
static int transfer_previous_window(const state_walk *walk, int stage) {
    if (walk->direction == RESTORING) {
        const sec_config *saved = &walk->checkpoint->config;
        if (saved->dni_feedback == 0 || saved->data.unroll != walk->state->config.data.unroll) return 0;

        for (int r = 0; r < walk->state->replicas; r++)
            sec_replica_dni_module(&walk->state->replica[r], SEC_TIME_DNI, stage)->has_previous =
                walk->checkpoint->step > 0;
    }

    SEC_TRY(transfer_shards(walk, stage, SEC_PREVIOUS_H, "previous_h"));
    SEC_TRY(transfer_shards(walk, stage, SEC_PREVIOUS_C, "previous_c"));
    return transfer_shards(walk, stage, SEC_PREVIOUS_INPUT, "previous_input");
}

/* Transfers what a stage carries from one step into the next. */
static int transfer_stage(const state_walk *walk, int stage) {
    if (!walk->state->model.form.is_feedforward) {
        SEC_TRY(transfer_shards(walk, stage, SEC_INITIAL_H, "h"));
        SEC_TRY(transfer_shards(walk, stage, SEC_INITIAL_C, "c"));
    }

    if (walk->state->config.dni_feedback > 0) SEC_TRY(transfer_previous_window(walk, stage));
    const bool has_module_below =
        stage > 0 && sec_replica_dni_module(&walk->state->replica[0], SEC_LAYER_DNI, stage - 1);
    if (has_module_below && sec_config_is_pipelined(&walk->state->config))
        SEC_TRY(transfer_pending_lesson(walk, stage));
    return 0;
}

static int transfer_all(const state_walk *walk) {
    sec_trainer_state *state = walk->state;
    const sec_dataset *data = &state->data;

    for (int g = 0; g < state->model.groups; g++) SEC_TRY(transfer_group(walk, g));
    for (int stage = 0; stage < state->model.layers; stage++) SEC_TRY(transfer_stage(walk, stage));

    if (data->vocabulary) {
        const char *name = state->config.data.task == SEC_TEXT_TASK ? "vocabulary" : "words";
        SEC_TRY(transfer_host_vector(walk, name, data->vocabulary, SECANT_U8, data->vocabulary_size));
    }

    SEC_TRY(transfer_host_vector(walk, "optimizer/updates", state->counts.updates, SECANT_I64, state->model.groups));
    SEC_TRY(transfer_host_vector(walk, "state/data", data->state, SECANT_I64, data->states));
    return transfer_host_vector(walk, "history/loss", state->counts.losses, SECANT_F64, state->counts.step);
}

/* Returns the absolute form of a path, in `buffer`; or the path itself, if it is NULL or names no single file. */
static const char *absolute_path(const char *path, char buffer[PATH_MAX]) {
    return path && realpath(path, buffer) ? buffer : path;
}

static int write_attributes(const sec_trainer_state *state, sec_writer *writer, sec_pool *scratch) {
    /* With absolute paths, the run can be resumed from any folder. */
    char data_path[PATH_MAX];
    char valid_path[PATH_MAX];
    sec_config config = state->config;
    config.data.data = absolute_path(config.data.data, data_path);
    config.data.valid = absolute_path(config.data.valid, valid_path);

    const char *config_section = sec_config_json(&config, SEC_CONFIG_SECTION, scratch);
    const char *run_section = sec_config_json(&config, SEC_RUN_SECTION, scratch);
    if (!config_section || !run_section) return SEC_FAILED;

    char data_hash[SEC_HASH_TEXT_SIZE];
    sec_hash_text(state->data.fingerprint, data_hash);

    sec_writer_integer(writer, "secant_format", SEC_CHECKPOINT_FORMAT);
    sec_writer_integer(writer, "step", state->counts.step);
    sec_writer_text(writer, "config", config_section);
    sec_writer_text(writer, "run", run_section);
    sec_writer_text(writer, "data_hash", data_hash);
    return 0;
}

int sec_trainer_save(sec_trainer *trainer, const char *path) {
    SEC_TRY(sec_trainer_synchronize(trainer));
    sec_trainer_state *state = sec_trainer_state_of(trainer);

    sec_writer writer;
    sec_pool scratch = {0};
    sec_writer_open(&writer);
    int status = transfer_all(&(state_walk){.direction = SAVING, .state = state, .writer = &writer});
    if (!status) status = write_attributes(state, &writer, &scratch);
    sec_pool_free(&scratch);

    /* The other ranks were needed only for their shards. */
    if (status || state->ranks.rank != 0) {
        sec_writer_abandon(&writer);
        return status;
    }
    return sec_writer_finish(&writer, path);
}

size_t sec_trainer_checkpoint_size(sec_trainer *trainer) {
    const sec_trainer_state *state = sec_trainer_state_of(trainer);
    const sec_optimizer *optimizer = &state->replica[0].optimizer[0];
    return sec_graph_bytes(&optimizer->graph, state->model.size * (1 + optimizer->moments));
}

static int check_same_data(const sec_trainer_state *state, sec_checkpoint *checkpoint) {
    const char *saved_hash;
    char data_hash[SEC_HASH_TEXT_SIZE];
    SEC_TRY(sec_checkpoint_attribute(checkpoint, "data_hash", &saved_hash));
    sec_hash_text(state->data.fingerprint, data_hash);
    if (strcmp(saved_hash, data_hash) == 0) return 0;

    const sec_data_settings *settings = &state->config.data;
    return SEC_FAIL("%s%s is not the data that %s was trained on; if that has moved, name it with --data",
                    settings->data ? settings->data : "the usual data", settings->valid ? " with its --valid" : "",
                    checkpoint->file.path);
}

int sec_trainer_restore(sec_trainer *trainer, sec_checkpoint *checkpoint) {
    sec_trainer_state *state = sec_trainer_state_of(trainer);
    SEC_TRY(check_same_data(state, checkpoint));

    /* The array of losses grows one step at a time, as it does in training. */
    sec_step_counts *counts = &state->counts;
    for (counts->step = 0; counts->step < checkpoint->step; counts->step++)
        SEC_TRY(sec_grow((void *)&counts->losses, counts->step, sizeof *counts->losses));
    counts->known_losses = counts->step;

    return transfer_all(&(state_walk){.direction = RESTORING, .state = state, .checkpoint = checkpoint});
}
