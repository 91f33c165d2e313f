#include "train/checkpoint.h"

#include "core/text.h"
#include "store/seal.h"
#include "store/writer.h"
#include "verify/compare/stats.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

/* Saving and restoring walk one list of tensors, so that they cannot drift apart. */
typedef struct {
    sec_writer *writer;         /* when saving */
    sec_checkpoint *checkpoint; /* when restoring */
    bool widens;                /* from f32 to f64 */
} transfer;

static int damaged(const sec_checkpoint *c, int status, const char *part) {
    return status == SEC_DAMAGED
               ? SEC_STATUS(status, "%s is damaged: %s%s%s", c->file.path, part, *part ? ": " : "", sec_message())
               : status;
}

static int read_tensor(sec_checkpoint *c, const char *name, secant_tensor tensor) {
    const sec_entry *entry = sec_file_find(&c->file, name);
    if (!entry) return SEC_FAIL("%s is not a whole checkpoint: it lacks %s", c->file.path, name);
    bool fits = entry->dtype == tensor.dtype && entry->rank == tensor.rank;
    for (int axis = 0; fits && axis < tensor.rank; axis++) fits = entry->shape[axis] == tensor.shape[axis];
    if (!fits) return SEC_FAIL("%s in %s does not have the type and shape that its config implies", name, c->file.path);
    SEC_TRY(sec_file_read(&c->file, entry, tensor.data));
    return damaged(c, sec_seal_check_tensor(&c->file, entry, XXH3_64bits(tensor.data, sec_tensor_bytes(&tensor))),
                   name);
}

/* SEC_FOUND, with the place, if a tensor of floats has a NaN or an Inf. */
static int check_finite(const char *name, secant_tensor tensor) {
    int64_t first[SEC_NONFINITE_KINDS], index[SECANT_MAX_RANK];
    char place[256] = "";
    sec_stats stats = {0};
    sec_stats_add(&stats, tensor.data, tensor.dtype, secant_count(&tensor), first);
    if (stats.finite == secant_count(&tensor)) return 0;
    sec_unravel(SEC_MAX(first[SEC_NAN], SEC_MAX(first[SEC_POSINF], first[SEC_NEGINF])), tensor.shape, tensor.rank,
                index);
    sec_append_list(place, sizeof place, index, tensor.rank);
    return SEC_STATUS(SEC_FOUND, "%s is not finite at %s, so no checkpoint was written", name, place);
}

/* For a side of a comparison that lacks the checkpoint's dtype. */
static int read_converted(sec_checkpoint *c, const char *name, secant_tensor tensor) {
    secant_tensor stored = tensor;
    stored.dtype = c->model.dtype;
    stored.data = malloc(sec_tensor_bytes(&stored) + 1);
    const int status = stored.data ? read_tensor(c, name, stored) : SEC_FAIL("out of memory");
    if (!status) sec_tensor_get(&stored, tensor.data);
    free(stored.data);
    return status;
}

static int move_host(const transfer *x, const char *name, secant_tensor tensor) {
    const sec_entry *entry = x->widens ? sec_file_find(&x->checkpoint->file, name) : NULL;
    if (entry && entry->dtype == SECANT_F32 && tensor.dtype == SECANT_F64)
        return read_converted(x->checkpoint, name, tensor);
    if (!x->writer) return read_tensor(x->checkpoint, name, tensor);
    SEC_TRY(check_finite(name, tensor));
    sec_writer_tensor(x->writer, name, tensor);
    return 0;
}

/* Every replica gets what the first one has. */
static int move_param(const transfer *x, sec_trainer *t, int b, int array, const sec_param *param) {
    const sec_optimizer *o = &t->replica->optimizer[b];
    secant_tensor tensor = param->tensor;
    const size_t bytes = sec_tensor_bytes(&tensor);
    char name[128];
    SEC_PRINT(name, "%s", param->name);
    if (array) SEC_PRINT(name, "optimizer/%s/%s", o->moment_name[array - 1], strchr(param->name, '/') + 1);
    if (!(tensor.data = malloc(bytes))) return SEC_FAIL("out of memory");
    int status = x->writer ? sec_device_fetch(o->graph.memory.device, tensor.data,
                                              sec_graph_at(&o->graph, array ? o->stored_moment[array - 1] : o->stored_weights, param->offset), bytes)
                           : 0;
    if (!status) status = move_host(x, name, tensor);
    for (int r = 0; !status && !x->writer && r < t->replicas; r++) {
        o = &t->replica[r].optimizer[b];
        status = sec_device_fetch(o->graph.memory.device, sec_graph_at(&o->graph, array ? o->stored_moment[array - 1] : o->stored_weights, param->offset),
                                  tensor.data, bytes);
    }
    free(tensor.data);
    return status;
}

/* The array at the byte `field` of a stage, which the replicas hold in shards; `steps` is 0 for a state. */
static int move_lanes(const transfer *x, sec_trainer *t, int s, size_t field, int64_t steps, const char *part) {
    const int64_t shape[] = {steps, t->config.data.batch, t->model.hidden};
    secant_tensor tensor = sec_tensor(NULL, t->model.dtype, steps ? 3 : 2, shape + !steps);
    void *data[SEC_MAX_DEVICES];
    sec_pool pool = {0};
    char name[64];
    double *values = SEC_NEW(&pool, double, secant_count(&tensor));
    tensor.data = sec_pool_alloc(&pool, 1, sec_tensor_bytes(&tensor));
    SEC_PRINT(name, "state/%s/%s", t->model.group[t->model.group_of[SEC_LAYER][s]].name, part);
    for (int r = 0; r < t->replicas; r++) data[r] = *(void **)((char *)&t->replica[r].net.stage[s] + field);
    int status = !values || !tensor.data ? SEC_FAILED
                 : x->writer             ? sec_lanes_fetch(t, s, data, SEC_MAX(steps, 1), values)
                                         : 0;
    if (!status && x->writer) sec_tensor_set(&tensor, values);
    if (!status) status = move_host(x, name, tensor);
    if (!status && !x->writer)
        sec_tensor_get(&tensor, values), status = sec_lanes_send(t, s, data, SEC_MAX(steps, 1), values);
    sec_pool_free(&pool);
    return status;
}

/* What a pipeline's modules have yet to learn from. A run that changes its schedule or its window lets that go. */
static int move_pending(const transfer *x, sec_trainer *t, int s) {
    sec_upload *labels = &t->replica->module[t->model.group_of[SEC_LAYER_DNI][s - 1]].predict_labels;
    char name[64];
    if (!x->writer && (!sec_config_is_pipelined(&x->checkpoint->config) ||
                       x->checkpoint->config.data.unroll != t->config.data.unroll))
        return 0;
    SEC_TRY(move_lanes(x, t, s, offsetof(sec_stage, x.value), t->config.data.unroll, "input"));
    SEC_TRY(move_lanes(x, t, s, offsetof(sec_stage, x.grad), t->config.data.unroll, "input_gradient"));
    SEC_PRINT(name, "state/%s/labels", t->model.group[t->model.group_of[SEC_LAYER][s]].name);
    SEC_TRY(move_host(x, name, sec_tensor(labels->values, SECANT_F64, 1, &labels->count)));
    for (int64_t n = 0; n < labels->count; n++)
        labels->values[n] = fmin(fmax(labels->values[n], 0), (double)t->model.form.classes - 1);
    return 0;
}

static const char *vocabulary_name(const sec_config *config) {
    return config->data.task == SEC_TEXT_TASK ? "vocabulary" : "words";
}

static int move_all(const transfer *x, sec_trainer *t) {
    for (int b = 0; b < t->model.groups; b++)
        for (int k = 0; k < t->model.group[b].params * (1 + t->replica->optimizer[b].moments); k++)
            SEC_TRY(move_param(x, t, b, k / t->model.group[b].params,
                               &t->model.group[b].param[k % t->model.group[b].params]));
    for (int s = 0; s < t->model.layers; s++) {
        if (!t->model.form.is_flat) SEC_TRY(move_lanes(x, t, s, offsetof(sec_stage, initial_state[0].value), 0, "h"));
        if (!t->model.form.is_flat) SEC_TRY(move_lanes(x, t, s, offsetof(sec_stage, initial_state[1].value), 0, "c"));
        if (s && t->is_pipelined) SEC_TRY(move_pending(x, t, s));
    }
    if (t->data.vocabulary)
        SEC_TRY(move_host(x, vocabulary_name(&t->config),
                          sec_tensor(t->data.vocabulary, SEC_U8, 1, &t->data.vocabulary_size)));
    SEC_TRY(move_host(x, "optimizer/updates", sec_tensor(t->updates, SEC_I64, 1, &(int64_t){t->model.groups})));
    SEC_TRY(move_host(x, "state/data", sec_tensor(t->data.state, SEC_I64, 1, &t->data.states)));
    return move_host(x, "history/loss", sec_tensor(t->history, SECANT_F64, 1, &t->step));
}

static const char *absolute(const char *path, char *room) { return path && realpath(path, room) ? room : path; }

int sec_checkpoint_save(sec_trainer *t, const char *path) {
    char fingerprint[SEC_HASH_TEXT], data[PATH_MAX], valid[PATH_MAX];
    sec_config config = t->config;
    sec_pool pool = {0};
    sec_writer writer;
    SEC_TRY(sec_trainer_settle(t));
    config.data.data = absolute(config.data.data, data);
    config.data.valid = absolute(config.data.valid, valid);
    const char *model = sec_config_json(&config, false, &pool), *run = sec_config_json(&config, true, &pool);
    sec_hash_text(t->data.fingerprint, fingerprint);
    sec_writer_open(&writer);
    const int status = model && run ? move_all(&(transfer){.writer = &writer}, t) : SEC_FAILED;
    if (!status) {
        sec_writer_integer(&writer, "secant_format", SEC_CHECKPOINT_FORMAT);
        sec_writer_integer(&writer, "step", t->step);
        sec_writer_text(&writer, "config", model);
        sec_writer_text(&writer, "run", run);
        sec_writer_text(&writer, "data_hash", fingerprint);
    }
    sec_pool_free(&pool);
    return status || t->ranks.rank ? (sec_writer_abandon(&writer), status) : sec_writer_finish(&writer, path);
}

size_t sec_checkpoint_size(const sec_trainer *t) {
    return sec_graph_bytes(&t->replica->optimizer->graph, t->model.size * (1 + t->replica->optimizer->moments));
}

static int note(sec_checkpoint *c, const char *name, const char **value) {
    SEC_TRY(sec_file_attribute(&c->file, c->file.entry, name, &c->file.pool, value));
    return *value ? 0 : SEC_FAIL("%s is not a Secant checkpoint: it has no attribute %s", c->file.path, name);
}

static int read_header(sec_checkpoint *c) {
    const char *path = c->file.path, *format, *step, *config, *run;
    SEC_TRY(note(c, "secant_format", &format));
    SEC_TRY(damaged(c, sec_seal_check_root(&c->file), ""));
    SEC_TRY(sec_file_attribute(&c->file, c->file.entry, "secant_import", &c->file.pool, &run));
    if ((c->is_import = run))
        return SEC_FAIL("%s holds imported layers, not a model that can be trained or sampled", path);
    SEC_TRY(note(c, "step", &step));
    SEC_TRY(note(c, "config", &config));
    SEC_TRY(note(c, "run", &run));
    if (!sec_parse_integer(step, &c->step) || c->step < 0) return SEC_FAIL("%s has a bad step, %s", path, step);
    if (sec_config_parse(&c->config, config, &c->file.pool) || sec_config_parse(&c->config, run, &c->file.pool))
        return SEC_FAIL("%s has a bad config: %s", path, sec_message());
    return 0;
}

static int64_t size_of(const sec_checkpoint *c, const char *name, int axis) {
    const sec_entry *entry = sec_file_find(&c->file, name);
    return entry && entry->rank > axis ? SEC_MIN(entry->shape[axis], INT32_MAX) : 0;
}

/* The sizes that came from the data are those of the first and the last weights. */
int sec_checkpoint_open(sec_checkpoint *c, const char *path) {
    *c = (sec_checkpoint){.config = sec_config_default};
    SEC_TRY(sec_file_open(&c->file, path, NULL));
    SEC_TRY(read_header(c));
    sec_data_form form = sec_tasks[c->config.data.task]->form;
    form.symbols = size_of(c, "params/embedding/weight", 0);
    form.inputs = size_of(c, form.is_flat ? "params/dense0/weight" : "params/lstm0/weight_ih", 1);
    form.classes = size_of(c, "params/head/weight", 0);
    const bool is_text = c->config.data.task == SEC_TEXT_TASK;
    if (!form.inputs || !form.classes || (is_text && (form.symbols > 256 || form.symbols != form.classes)))
        return SEC_FAIL("%s is not a whole checkpoint: its weights do not fit its task", path);
    if (is_text) SEC_TRY(read_tensor(c, "vocabulary", sec_tensor(c->vocabulary, SEC_U8, 1, &form.symbols)));
    sec_model_plan(&c->model, &c->config, &form);
    if (!c->config.dtype || c->model.size / 32 > c->file.size || c->step > c->file.size)
        return SEC_FAIL("%s has a bad config: the file cannot hold such a model", path);
    return 0;
}

void sec_checkpoint_close(sec_checkpoint *c) { sec_file_close(&c->file); }

int sec_checkpoint_verify(sec_checkpoint *c) {
    int status = 0;
    for (const sec_entry *entry = c->file.entry; !status && entry < c->file.entry + c->file.entries; entry++) {
        if (entry->kind != SEC_TENSOR) continue;
        if (entry->rank > SECANT_MAX_RANK || entry->count > c->file.size)
            return SEC_FAIL("%s in %s is not a tensor of a checkpoint", entry->name, c->file.path);
        secant_tensor tensor = sec_tensor(NULL, entry->dtype, entry->rank, entry->shape);
        tensor.data = malloc(sec_tensor_bytes(&tensor) + 1);
        status = tensor.data ? read_tensor(c, entry->name, tensor) : SEC_FAIL("out of memory");
        free(tensor.data);
    }
    return status;
}

int sec_checkpoint_weights(sec_checkpoint *c, double **weights) {
    int status = (*weights = SEC_NEW(&c->file.pool, double, c->model.size)) ? 0 : SEC_FAILED;
    for (const sec_param_group *block = c->model.group; block < c->model.group + c->model.groups; block++)
        for (const sec_param *param = block->param; !status && param < block->param + block->params; param++) {
            secant_tensor tensor = param->tensor;
            tensor.data = malloc(sec_tensor_bytes(&tensor));
            status = tensor.data ? read_tensor(c, param->name, tensor) : SEC_FAIL("out of memory");
            if (!status) sec_tensor_get(&tensor, *weights + block->start + param->offset);
            free(tensor.data);
        }
    return status;
}

int sec_checkpoint_restore(sec_checkpoint *c, sec_trainer *t) {
    char fingerprint[SEC_HASH_TEXT];
    const char *stored;
    SEC_TRY(note(c, "data_hash", &stored));
    sec_hash_text(t->data.fingerprint, fingerprint);
    if (strcmp(stored, fingerprint) != 0)
        return SEC_FAIL("%s%s is not the data that %s was trained on; if that has moved, name it with --data",
                        t->config.data.data ? t->config.data.data : "the usual data",
                        t->config.data.valid ? " with its --valid" : "", c->file.path);
    for (t->step = 0; t->step < c->step; t->step++) SEC_TRY(sec_grow((void *)&t->history, t->step, sizeof *t->history));
    return move_all(&(transfer){.checkpoint = c, .widens = c->model.dtype != t->model.dtype}, t);
}
