#include "train/checkpoint.h"

#include "core/text.h"
#include "store/seal.h"
#include "store/writer.h"
#include "verify/stats.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <xxhash.h>

/* Saving and restoring walk one list of tensors, so that they cannot drift apart. */
typedef struct {
    sec_writer *writer;         /* when saving */
    sec_checkpoint *checkpoint; /* when restoring */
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

static int move_host(const transfer *x, const char *name, secant_tensor tensor) {
    if (!x->writer) return read_tensor(x->checkpoint, name, tensor);
    SEC_TRY(check_finite(name, tensor));
    sec_writer_tensor(x->writer, name, tensor);
    return 0;
}

static int move_device(const transfer *x, const char *name, secant_tensor tensor, sec_device *device, void *data) {
    const size_t bytes = sec_tensor_bytes(&tensor);
    if (!(tensor.data = malloc(bytes))) return SEC_FAIL("out of memory");
    int status = x->writer ? sec_device_fetch(device, tensor.data, data, bytes) : 0;
    if (!status) status = move_host(x, name, tensor);
    if (!status && !x->writer) status = sec_device_fetch(device, data, tensor.data, bytes);
    free(tensor.data);
    return status;
}

static int move_params(const transfer *x, sec_trainer *t, const char *group, void *array) {
    char name[128];
    for (const sec_param *param = t->model.param; param < t->model.param + t->model.params; param++) {
        SEC_PRINT(name, "%s/%s", group, param->name);
        SEC_TRY(
            move_device(x, name, param->tensor, &t->device, sec_graph_at(&t->optimizer.graph, array, param->offset)));
    }
    return 0;
}

static int move_all(const transfer *x, sec_trainer *t) {
    const secant_tensor state = sec_tensor(NULL, t->model.dtype, 2, (int64_t[]){t->net.lanes, t->model.hidden});
    char name[64];
    SEC_TRY(move_params(x, t, "params", t->optimizer.weights.value));
    for (int k = 0; k < t->optimizer.moments; k++) {
        SEC_PRINT(name, "optimizer/%s", t->optimizer.moment_name[k]);
        SEC_TRY(move_params(x, t, name, t->optimizer.moment[k]));
    }
    for (int s = 0; s < 2 * t->model.layers; s++) {
        SEC_PRINT(name, "state/lstm%d/%s", s / 2, s % 2 ? "c" : "h");
        SEC_TRY(move_device(x, name, state, &t->device, t->net.first[s / 2][s % 2].value));
    }
    SEC_TRY(move_host(x, "vocabulary", sec_tensor(t->data.vocabulary, SEC_U8, 1, &t->data.symbols)));
    SEC_TRY(move_host(x, "state/data", sec_tensor(t->data.state, SEC_I64, 1, &t->data.states)));
    return move_host(x, "history/loss", sec_tensor(t->history, SECANT_F64, 1, &t->step));
}

static const char *absolute(const char *path, char *room) { return path && realpath(path, room) ? room : path; }

int sec_checkpoint_save(sec_trainer *t, const char *path) {
    char fingerprint[SEC_HASH_TEXT], data[PATH_MAX], valid[PATH_MAX];
    sec_config config = t->config;
    sec_pool pool = {0};
    sec_writer writer;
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
    return status ? (sec_writer_abandon(&writer), status) : sec_writer_finish(&writer, path);
}

size_t sec_checkpoint_size(const sec_trainer *t) {
    return sec_graph_bytes(&t->optimizer.graph, t->model.size * (1 + t->optimizer.moments));
}

static int note(sec_checkpoint *c, const char *name, const char **value) {
    SEC_TRY(sec_file_note(&c->file, c->file.entry, name, &c->file.pool, value));
    return *value ? 0 : SEC_FAIL("%s is not a Secant checkpoint: it has no attribute %s", c->file.path, name);
}

static int read_header(sec_checkpoint *c) {
    const char *path = c->file.path, *format, *step, *config, *run;
    int64_t version;
    SEC_TRY(note(c, "secant_format", &format));
    if (!sec_parse_integer(format, &version) || version != SEC_CHECKPOINT_FORMAT)
        return SEC_FAIL("%s has checkpoint format %s, and this Secant reads format %d: it needs a newer one", path,
                        format, SEC_CHECKPOINT_FORMAT);
    SEC_TRY(damaged(c, sec_seal_check_root(&c->file), ""));
    SEC_TRY(sec_file_note(&c->file, c->file.entry, "secant_import", &c->file.pool, &run));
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

int sec_checkpoint_open(sec_checkpoint *c, const char *path) {
    *c = (sec_checkpoint){.config = sec_config_default};
    SEC_TRY(sec_file_open(&c->file, path, NULL));
    SEC_TRY(read_header(c));
    const sec_entry *vocabulary = sec_file_find(&c->file, "vocabulary");
    const int64_t symbols = vocabulary ? SEC_MAX(1, SEC_MIN(vocabulary->count, 256)) : 1;
    SEC_TRY(read_tensor(c, "vocabulary", sec_tensor(c->vocabulary, SEC_U8, 1, &symbols)));
    c->model = (sec_model){c->config.dtype,  symbols, c->config.embed, c->config.hidden,
                           c->config.layers, symbols, .params = 0};
    sec_model_plan(&c->model);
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
    char name[128];
    int status = (*weights = SEC_NEW(&c->file.pool, double, c->model.size)) ? 0 : SEC_FAILED;
    for (const sec_param *param = c->model.param; !status && param < c->model.param + c->model.params; param++) {
        secant_tensor tensor = param->tensor;
        SEC_PRINT(name, "params/%s", param->name);
        tensor.data = malloc(sec_tensor_bytes(&tensor));
        status = tensor.data ? read_tensor(c, name, tensor) : SEC_FAIL("out of memory");
        if (!status) sec_tensor_get(&tensor, *weights + param->offset);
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
                        t->config.data.data, t->config.data.valid ? " with its --valid" : "", c->file.path);
    for (t->step = 0; t->step < c->step; t->step++) SEC_TRY(sec_grow((void *)&t->history, t->step, sizeof *t->history));
    return move_all(&(transfer){.checkpoint = c}, t);
}
