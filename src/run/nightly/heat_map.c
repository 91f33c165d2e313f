/* Finds a failing tensor and its expected values in the files of a command, and draws their difference. */
#include "run/nightly/heat_map.h"

#include "core/compare.h"
#include "core/text.h"
#include "run/common/json.h"
#include "store/file.h"

enum {
    MAX_ROWS = 32,
    MAX_COLUMNS = 64,
    MAX_ELEMENTS = 1 << 24 /* a larger tensor gets no map, since it is read whole */
};

/* A cell is a digit. It is 9 for the largest error, and falls to 0 for an error that is a million times smaller. */
static const double HIGHEST_LEVEL = 9;
static const double LEVELS_PER_DECADE = 1.5;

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

typedef struct {
    int64_t rows;
    int64_t columns;
    double worst_error[MAX_ROWS][MAX_COLUMNS];
    double largest_finite_error;
} error_grid;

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

static double error_at(const map_source *source, int64_t i) {
    const double actual = source->actual.values[i];
    if (source->expected.values) return sec_error(actual, source->expected.values[i]);
    return isfinite(actual) ? 0 : INFINITY;
}

static void fill_grid(const map_source *source, error_grid *grid) {
    const sec_entry *tensor = source->actual.entry;
    const int64_t width = tensor->rank > 0 ? tensor->shape[tensor->rank - 1] : 1;
    const int64_t height = tensor->count / width;
    *grid = (error_grid){.rows = SEC_MIN(height, MAX_ROWS), .columns = SEC_MIN(width, MAX_COLUMNS)};

    for (int64_t i = 0; i < tensor->count; i++) {
        const int64_t row = (i / width) * grid->rows / height;
        const int64_t column = (i % width) * grid->columns / width;
        const double error = error_at(source, i);

        grid->worst_error[row][column] = fmax(grid->worst_error[row][column], error);
        if (isfinite(error)) grid->largest_finite_error = fmax(grid->largest_finite_error, error);
    }
}

/* Returns the digit for a cell, or 'x' if its error is infinite. */
static char cell_character(double error, double largest) {
    if (isinf(error)) return 'x';
    if (error == 0) return '0';

    const double level = fmax(0, HIGHEST_LEVEL + LEVELS_PER_DECADE * log10(error / largest));
    return (char)('0' + lround(level));
}

static json_t *draw_map(const map_source *source) {
    error_grid grid;
    fill_grid(source, &grid);

    json_t *rows = json_array();
    for (int64_t row = 0; row < grid.rows; row++) {
        char cells[MAX_COLUMNS];
        for (int64_t column = 0; column < grid.columns; column++)
            cells[column] = cell_character(grid.worst_error[row][column], grid.largest_finite_error);
        json_array_append_new(rows, json_stringn(cells, (size_t)grid.columns));
    }

    const sec_entry *tensor = source->actual.entry;
    char shape[256] = "";
    sec_append_list(shape, sizeof shape, tensor->shape, tensor->rank);
    return json_pack("{s:s, s:s, s:f, s:o}", "tensor", tensor->name, "shape", shape, "largest",
                     grid.largest_finite_error, "rows", rows);
}

json_t *sec_heat_map(const json_t *result, const sec_words *command, const char *folder) {
    map_source source = {.folder = folder};
    json_t *map = load_source(&source, result, command) == 0 ? draw_map(&source) : NULL;

    sec_file_close(&source.actual_file);
    sec_file_close(&source.expected_file);
    sec_pool_free(&source.pool);
    return map;
}
