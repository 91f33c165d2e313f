/* An error heat map. The last axis runs across and all others down, and a cell shows its worst element. */
#include "core/compare.h"
#include "core/text.h"
#include "run/nightly/task.h"
#include "store/file.h"

#include <limits.h>

enum { ROWS = 32, COLUMNS = 64, MOST_ELEMENTS = 1 << 24 };

typedef struct {
    sec_file file[2];
    const sec_entry *entry[2]; /* what was got, and what was expected if that is known */
    double *values[2];
    sec_pool pool;
} pair;

static int open_side(pair *p, int side, const sec_task_of_night *t, const char *path) {
    const char *whole = sec_pool_print(&p->pool, "%s/%s", *path == '/' ? "" : t->night->folder, path);
    return whole ? sec_file_open(&p->file[side], whole, NULL) : SEC_FAILED;
}

/* A saved failure has the reference's values beside the kernel's. A NaN that the reference shares has none. */
static void find_saved(pair *p, const char *tensor) {
    static const char *const prefixes[] = {"grad/", "out/", ""};
    char name[256];
    for (int k = 0; !p->entry[1] && k < SEC_COUNT(prefixes); k++) {
        SEC_PRINT(name, "expected/%s%s", prefixes[k], tensor);
        if ((p->entry[1] = sec_file_find(p->file, name)))
            p->entry[0] = sec_file_find(p->file, name + strlen("expected/"));
    }
}

static int load(pair *p, const sec_task_of_night *t) {
    const char *saved = sec_json_text(t->culprit, "saved"), *tensor = sec_json_text(t->culprit, "tensor");
    const bool is_diff = t->command.count > 3 && strcmp(t->command.item[1], "diff") == 0;
    char name[256];
    for (int side = 0; is_diff && side < 2; side++) {
        SEC_TRY(open_side(p, side, t, t->command.item[2 + side]));
        p->entry[side] = sec_file_find(&p->file[side], sec_json_text(t->culprit, "name"));
    }
    if (*saved && *tensor) SEC_TRY(open_side(p, 0, t, saved));
    if (*saved && *tensor) find_saved(p, tensor);
    SEC_PRINT(name, "%s%s", strcmp(sec_json_text(t->culprit, "pass"), "backward") == 0 ? "grad/" : "", tensor);
    if (*saved && !p->entry[0] && *sec_json_text(t->culprit, "pass")) p->entry[0] = sec_file_find(p->file, name);
    if (!p->entry[0] || (is_diff && !p->entry[1])) return SEC_FAILED;
    for (int side = 0; side < 2 && p->entry[side]; side++) {
        const sec_entry *entry = p->entry[side];
        if (entry->kind != SEC_TENSOR || !entry->count || entry->count != p->entry[0]->count ||
            entry->count > MOST_ELEMENTS)
            return SEC_FAILED;
        SEC_TRY(sec_file_doubles(&p->file[is_diff ? side : 0], entry, &p->pool, &p->values[side]));
    }
    return 0;
}

/* A cell is '0' for an error a million times less than the largest, up to '9' for that, or 'x' if it is not finite. */
static json_t *draw(const pair *p) {
    const sec_entry *entry = p->entry[0];
    const int64_t width = entry->rank ? entry->shape[entry->rank - 1] : 1, height = entry->count / width;
    const int64_t columns = SEC_MIN(width, COLUMNS), rows = SEC_MIN(height, ROWS);
    double worst[ROWS][COLUMNS] = {{0}}, largest = 0;
    char line[COLUMNS], shape[256] = "";
    for (int64_t i = 0; i < entry->count; i++) {
        const double error = p->values[1]                ? sec_error(p->values[0][i], p->values[1][i])
                             : isfinite(p->values[0][i]) ? 0
                                                         : INFINITY;
        double *cell = &worst[i / width * rows / height][i % width * columns / width];
        *cell = fmax(*cell, error);
        if (isfinite(error)) largest = fmax(largest, error);
    }
    json_t *lines = json_array();
    for (int64_t r = 0; r < rows; r++) {
        for (int64_t c = 0; c < columns; c++)
            line[c] = (char)(isinf(worst[r][c]) ? 'x'
                             : worst[r][c] > 0  ? '0' + lround(fmax(0, 9 + 1.5 * log10(worst[r][c] / largest)))
                                                : '0');
        json_array_append_new(lines, json_stringn(line, (size_t)columns));
    }
    sec_append_list(shape, sizeof shape, entry->shape, entry->rank);
    return json_pack("{s:s, s:s, s:f, s:o}", "tensor", entry->name, "shape", shape, "largest", largest, "rows", lines);
}

json_t *sec_task_heat(const sec_task_of_night *t) {
    pair p = {0};
    json_t *heat = t->culprit && !load(&p, t) ? draw(&p) : NULL;
    for (int side = 0; side < 2; side++) sec_file_close(&p.file[side]);
    sec_pool_free(&p.pool);
    return heat;
}
