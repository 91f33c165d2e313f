/* Finds a failing tensor and its expected values in the files of a command, and draws their difference. */
#include "run/nightly/heat_map.h"

#include "core/text.h"
#include "run/common/json.h"
#include "store/file.h"
#include "verify/compare/heat.h"

#include <string.h>

/* A larger tensor gets no map, since it is read whole. */
enum { MAX_ELEMENTS = 1 << 24 };

/* A tensor in an open file. */
typedef struct {
    sec_file *file;
    const sec_entry *entry; /* NULL if it was not found */
    double *values;         /* NULL until they are read */
} stored_tensor;

/* What a map is drawn from. Without expected values, it shows the elements that are not finite. */
typedef struct {
    const char *folder;
    sec_file actual_file;
    sec_file expected_file; /* only for `diff`; a saved failure has both tensors in `actual_file` */
    stored_tensor actual;
    stored_tensor expected;
    sec_pool pool;
} map_source;

/* Opens a file by a path that the command used. */
static int open_file(map_source *source, const char *path, sec_file *file) {
    const char *absolute = sec_pool_print(&source->pool, "%s/%s", *path == '/' ? "" : source->folder, path);
    if (!absolute) return SEC_FAILED;

    return sec_file_open(file, absolute, NULL);
}

static stored_tensor find_tensor(sec_file *file, const char *prefix, const char *name) {
    char path[256];
    SEC_PRINT(path, "%s%s", prefix, name);
    return (stored_tensor){.file = file, .entry = sec_file_find(file, path)};
}

/* Finds the tensor of a result of `diff` in both of the files that were compared. */
static int find_in_diffed_files(map_source *source, const json_t *result, const char *path_a, const char *path_b) {
    SEC_TRY(open_file(source, path_a, &source->actual_file));
    SEC_TRY(open_file(source, path_b, &source->expected_file));

    const char *name = sec_json_text(result, "name");
    source->actual = (stored_tensor){.file = &source->actual_file, .entry = sec_file_find(&source->actual_file, name)};
    source->expected =
        (stored_tensor){.file = &source->expected_file, .entry = sec_file_find(&source->expected_file, name)};
    return source->expected.entry ? 0 : SEC_FAILED;
}

/* Finds the failing tensor in the file of a saved failure, which has the reference's values under expected/. */
static int find_in_saved_failure(map_source *source, const json_t *result) {
    static const struct {
        const char *actual;
        const char *expected;
    } prefixes[] = {
        {.actual = "grad/", .expected = "expected/grad/"},
        {.actual = "out/", .expected = "expected/out/"},
        {.actual = "", .expected = "expected/"},
    };

    const char *path = sec_json_text(result, "saved");
    const char *name = sec_json_text(result, "tensor");
    if (!*path || !*name) return SEC_FAILED;

    sec_file *file = &source->actual_file;
    SEC_TRY(open_file(source, path, file));
    for (int k = 0; k < SEC_COUNT(prefixes); k++) {
        source->expected = find_tensor(file, prefixes[k].expected, name);
        if (!source->expected.entry) continue;

        source->actual = find_tensor(file, prefixes[k].actual, name);
        break;
    }

    /* A NaN in training has no expected values if the reference gives it too. The pass then tells which tensor it
     * is. */
    if (!source->actual.entry && *sec_json_text(result, "pass"))
        source->actual = find_tensor(file, sec_json_text_is(result, "pass", "backward") ? "grad/" : "", name);
    return 0;
}

static int read_values(stored_tensor *tensor, int64_t count, sec_pool *pool) {
    if (tensor->entry->kind != SEC_TENSOR || tensor->entry->count != count) return SEC_FAILED;
    return sec_file_read_doubles(tensor->file, tensor->entry, pool, &tensor->values);
}

/* Finds and reads the tensors. A failure only means that there is no map, so it need not leave a message. */
static int load_source(map_source *source, const json_t *result, const sec_words *command) {
    const bool is_diff = command->count > 3 && strcmp(command->item[1], "diff") == 0;
    if (is_diff) {
        SEC_TRY(find_in_diffed_files(source, result, command->item[2], command->item[3]));
    } else {
        SEC_TRY(find_in_saved_failure(source, result));
    }
    if (!source->actual.entry) return SEC_FAILED;

    const int64_t count = source->actual.entry->count;
    if (count == 0 || count > MAX_ELEMENTS) return SEC_FAILED;

    SEC_TRY(read_values(&source->actual, count, &source->pool));
    if (source->expected.entry) SEC_TRY(read_values(&source->expected, count, &source->pool));
    return 0;
}

static json_t *draw_map(const map_source *source) {
    const sec_entry *tensor = source->actual.entry;
    sec_heat heat;
    sec_heat_draw(&heat, tensor->rank, tensor->shape, source->actual.values, source->expected.values, NULL);

    json_t *rows = json_array();
    for (const char *row = heat.cells; *row; row = strchr(row, '\n') + 1)
        json_array_append_new(rows, json_stringn(row, strcspn(row, "\n")));
    return json_pack("{s:s, s:s, s:f, s:o}", "tensor", tensor->name, "shape", heat.shape, "largest", heat.largest_error,
                     "rows", rows);
}

json_t *sec_heat_map(const json_t *result, const sec_words *command, const char *folder) {
    json_t *own_map = json_object_get(result, "heat");
    if (json_is_object(own_map)) return json_incref(own_map);

    map_source source = {.folder = folder};
    json_t *map = load_source(&source, result, command) == 0 ? draw_map(&source) : NULL;

    sec_file_close(&source.actual_file);
    sec_file_close(&source.expected_file);
    sec_pool_free(&source.pool);
    return map;
}
