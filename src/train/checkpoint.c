/* Reads checkpoints. A file may be damaged or forged, so no size in it is trusted until it has been checked. */
#include "train/checkpoint.h"

#include "core/text.h"
#include "store/checksums.h"
#include "store/cursor.h"
#include "store/tiles.h"
#include "train/model/config_json.h"

#include <stdlib.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

/* A model's size counts the padding of its parameters, so a tiny one has more elements than its file has bytes. None
 * has this many times more. */
enum { MAX_WEIGHTS_PER_BYTE = 32 };

static bool has_dtype_and_shape(const sec_entry *entry, const secant_tensor *tensor) {
    if (entry->dtype != tensor->dtype || entry->rank != tensor->rank) return false;

    for (int axis = 0; axis < tensor->rank; axis++)
        if (entry->shape[axis] != tensor->shape[axis]) return false;
    return true;
}

static int find_stored(const sec_file *file, const char *name, const secant_tensor *tensor, const sec_entry **entry) {
    *entry = sec_file_find(file, name);
    if (!*entry) return SEC_FAIL("%s is not a whole checkpoint: it lacks %s", file->path, name);
    if (has_dtype_and_shape(*entry, tensor)) return 0;
    return SEC_FAIL("%s in %s does not have the type and shape that its config implies", name, file->path);
}

static int check_checksum(sec_file *file, const sec_entry *entry, uint64_t hash) {
    const int status = sec_check_tensor_checksum(file, entry, hash);
    if (status != SEC_DAMAGED) return status;
    return SEC_STATUS(status, "%s is damaged: %s: %s", file->path, entry->name, sec_message());
}

int sec_checkpoint_read(sec_checkpoint *checkpoint, const char *name, secant_tensor tensor) {
    sec_file *file = &checkpoint->file;
    const sec_entry *entry;
    SEC_TRY(find_stored(file, name, &tensor, &entry));
    SEC_TRY(sec_file_read(file, entry, tensor.data));
    return check_checksum(file, entry, XXH3_64bits(tensor.data, sec_tensor_bytes(&tensor)));
}

/* Secant stores a tensor contiguously, so its boxes come in the order of its bytes. */
static int hash_and_keep_start(sec_cursor *cursor, XXH3_state_t *hash, double *values, int64_t count, sec_pool *pool) {
    const secant_dtype dtype = cursor->entry->dtype;
    const size_t element_size = (size_t)sec_dtype(dtype)->size;
    sec_tiles tiles = sec_tiles_of(cursor, NULL);
    void *piece = sec_pool_alloc(pool, tiles.capacity, element_size);
    if (!piece) return SEC_FAILED;

    for (int64_t done = 0; sec_tiles_next(&tiles); done += tiles.box.count) {
        SEC_TRY(sec_cursor_read(cursor, &tiles.box, piece));
        XXH3_64bits_update(hash, piece, (size_t)tiles.box.count * element_size);
        if (done < count) sec_to_double(values + done, piece, dtype, SEC_MIN(tiles.box.count, count - done));
    }
    return 0;
}

/* Checks a whole tensor against its checksum, and gives its first `count` elements. */
static int read_start(sec_file *file, const sec_entry *entry, double *values, int64_t count) {
    XXH3_state_t hash;
    XXH3_INITSTATE(&hash);
    XXH3_64bits_reset(&hash);

    sec_cursor cursor;
    sec_pool scratch = {0};
    int status = sec_cursor_open(&cursor, file, entry);
    if (status == 0) status = hash_and_keep_start(&cursor, &hash, values, count, &scratch);
    sec_cursor_close(&cursor);
    sec_pool_free(&scratch);

    if (status) return SEC_FAIL("cannot read %s in %s: %s", entry->name, file->path, sec_message());
    return check_checksum(file, entry, XXH3_64bits_digest(&hash));
}

int sec_checkpoint_read_doubles(sec_checkpoint *checkpoint, const char *name, secant_tensor stored, double *values) {
    const sec_entry *entry;
    SEC_TRY(find_stored(&checkpoint->file, name, &stored, &entry));
    return read_start(&checkpoint->file, entry, values, values ? entry->count : 0);
}

/* Gives an attribute of the file's root, or NULL if there is none. */
static int find_attribute(sec_file *file, const char *name, const char **value) {
    const sec_entry *root = &file->entry[0];
    return sec_file_attribute(file, root, name, &file->pool, value);
}

int sec_checkpoint_attribute(sec_checkpoint *checkpoint, const char *name, const char **value) {
    SEC_TRY(find_attribute(&checkpoint->file, name, value));
    if (!*value) return SEC_FAIL("%s is not a Secant checkpoint: it has no attribute %s", checkpoint->file.path, name);
    return 0;
}

/* Fails unless the file is one of Secant's, has the right root hash, and is of a whole model. */
static int check_kind_of_file(sec_checkpoint *checkpoint) {
    const char *path = checkpoint->file.path;
    const char *format;
    SEC_TRY(sec_checkpoint_attribute(checkpoint, "secant_format", &format));

    const int status = sec_check_root_hash(&checkpoint->file);
    if (status == SEC_DAMAGED) return SEC_STATUS(status, "%s is damaged: %s", path, sec_message());
    if (status) return status;

    const char *import_mark;
    SEC_TRY(find_attribute(&checkpoint->file, "secant_import", &import_mark));
    checkpoint->is_import = import_mark != NULL;
    if (checkpoint->is_import)
        return SEC_FAIL("%s holds imported layers, not a model that can be trained or sampled", path);
    return 0;
}

static int read_step_and_config(sec_checkpoint *checkpoint) {
    const char *path = checkpoint->file.path;
    const char *step;
    const char *config_section;
    const char *run_section;
    SEC_TRY(sec_checkpoint_attribute(checkpoint, "step", &step));
    SEC_TRY(sec_checkpoint_attribute(checkpoint, "config", &config_section));
    SEC_TRY(sec_checkpoint_attribute(checkpoint, "run", &run_section));

    const bool is_integer = sec_parse_integer(step, &checkpoint->step);
    if (!is_integer || checkpoint->step < 0) return SEC_FAIL("%s has a bad step, %s", path, step);

    int status = sec_config_parse(&checkpoint->config, config_section, &checkpoint->file.pool);
    if (!status) status = sec_config_parse(&checkpoint->config, run_section, &checkpoint->file.pool);
    if (status) return SEC_FAIL("%s has a bad config: %s", path, sec_message());
    return 0;
}

/* Returns the size of an axis of a stored tensor, or 0 if there is none. It is capped, so products cannot overflow. */
static int64_t stored_size(const sec_file *file, const char *name, int axis) {
    const sec_entry *entry = sec_file_find(file, name);
    if (!entry || entry->rank <= axis) return 0;
    return SEC_MIN(entry->shape[axis], INT32_MAX);
}

/* Gives the form of the data that the model was trained on. The sizes that came from the data are not in the
 * configuration, but they are those of the first and the last weights. */
static int read_data_form(sec_checkpoint *checkpoint, sec_data_form *form) {
    const sec_file *file = &checkpoint->file;
    *form = sec_tasks[checkpoint->config.data.task]->form;
    form->symbols = stored_size(file, "params/embedding/weight", 0);
    form->inputs = stored_size(file, form->is_feedforward ? "params/dense0/weight" : "params/lstm0/weight_ih", 1);
    form->classes = stored_size(file, "params/head/weight", 0);

    const bool is_text = checkpoint->config.data.task == SEC_TEXT_TASK;
    const bool predicts_own_bytes = form->symbols <= SEC_MAX_TEXT_SYMBOLS && form->symbols == form->classes;
    if (form->inputs == 0 || form->classes == 0 || (is_text && !predicts_own_bytes))
        return SEC_FAIL("%s is not a whole checkpoint: its weights do not fit its task", file->path);

    if (!is_text) return 0;
    return sec_checkpoint_read(checkpoint, "vocabulary",
                               sec_tensor(checkpoint->vocabulary, SECANT_U8, 1, &form->symbols));
}

int sec_checkpoint_open(sec_checkpoint *checkpoint, const char *path) {
    *checkpoint = (sec_checkpoint){.config = sec_config_default};
    SEC_TRY(sec_file_open(&checkpoint->file, path, NULL));
    SEC_TRY(check_kind_of_file(checkpoint));
    SEC_TRY(read_step_and_config(checkpoint));

    sec_data_form form;
    SEC_TRY(read_data_form(checkpoint, &form));
    sec_model_plan(&checkpoint->model, &checkpoint->config, &form);

    /* Readers allocate by these sizes. The file holds every weight, and a loss for every step. */
    const int64_t file_size = checkpoint->file.size;
    const bool is_too_large = checkpoint->model.size / MAX_WEIGHTS_PER_BYTE > file_size || checkpoint->step > file_size;
    if (!checkpoint->config.dtype || is_too_large)
        return SEC_FAIL("%s has a bad config: the file cannot hold such a model", path);
    return 0;
}

void sec_checkpoint_close(sec_checkpoint *checkpoint) {
    sec_file_close(&checkpoint->file);
}

int sec_checkpoint_verify(sec_checkpoint *checkpoint) {
    const sec_file *file = &checkpoint->file;

    for (int64_t k = 0; k < file->entries; k++) {
        const sec_entry *entry = &file->entry[k];
        if (entry->kind != SEC_TENSOR) continue;
        if (entry->rank > SECANT_MAX_RANK || entry->count > file->size)
            return SEC_FAIL("%s in %s is not a tensor of a checkpoint", entry->name, file->path);

        const secant_tensor stored = sec_tensor(NULL, entry->dtype, entry->rank, entry->shape);
        SEC_TRY(sec_checkpoint_read_doubles(checkpoint, entry->name, stored, NULL));
    }
    return 0;
}

void sec_checkpoint_cut_embedding(sec_checkpoint *checkpoint, int64_t most_rows) {
    sec_data_form form = checkpoint->model.form;
    if (form.symbols <= most_rows) return;

    checkpoint->rows_left_out = form.symbols - most_rows;
    form.symbols = most_rows;
    sec_model_plan(&checkpoint->model, &checkpoint->config, &form);
}

int sec_checkpoint_weights(sec_checkpoint *checkpoint, double **weights) {
    const sec_model *model = &checkpoint->model;
    *weights = SEC_NEW(&checkpoint->file.pool, double, model->size);
    if (!*weights) return SEC_FAILED;

    for (int g = 0; g < model->groups; g++) {
        const sec_param_group *group = &model->group[g];
        for (int p = 0; p < group->params; p++) {
            const sec_param *param = &group->param[p];
            double *values = *weights + group->start + param->offset;
            secant_tensor stored = param->tensor;
            if (group->role == SEC_EMBEDDING) stored.shape[0] += checkpoint->rows_left_out;

            const sec_entry *entry;
            SEC_TRY(find_stored(&checkpoint->file, param->name, &stored, &entry));
            SEC_TRY(read_start(&checkpoint->file, entry, values, secant_count(&param->tensor)));
        }
    }
    return 0;
}
