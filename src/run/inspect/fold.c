#include "run/inspect/fold.h"

#include "core/text.h"
#include "run/common/amounts.h"
#include "run/common/entry_result.h"

#include <stdlib.h>
#include <string.h>

/* Both a slash and a dot end a level of a name. */
static int length_to_depth(const char *name, int64_t depth) {
    size_t length = strcspn(name, "/.");
    for (int64_t level = 1; level < depth && name[length]; level++) length += 1 + strcspn(name + length + 1, "/.");
    return (int)length;
}

static sec_folded_row *row_for(sec_fold *fold, const char *tensor_name) {
    const char *name = sec_pool_print(&fold->pool, "%.*s", length_to_depth(tensor_name, fold->depth), tensor_name);
    if (!fold->position_of_name) fold->position_of_name = json_object();
    if (!name) return NULL;

    const json_t *position = json_object_get(fold->position_of_name, name);
    if (position) return &fold->row[json_integer_value(position)];

    if (sec_grow(&fold->row, fold->rows, sizeof *fold->row)) return NULL;
    if (json_object_set_new_nocheck(fold->position_of_name, name, json_integer(fold->rows)) != 0) return NULL;

    fold->row[fold->rows] = (sec_folded_row){.name = name};
    fold->rows++;
    return &fold->row[fold->rows - 1];
}

static void add_type(sec_folded_row *row, const char *type) {
    for (const char *listed = row->types; *listed; listed += strspn(listed, ", ")) {
        const size_t length = strcspn(listed, ",");
        if (length == strlen(type) && strncmp(listed, type, length) == 0) return;
        listed += length;
    }
    SEC_APPEND(row->types, "%s%s", *row->types ? ", " : "", type);
}

int sec_fold_add(sec_fold *fold, const sec_entry *entry, const sec_stats *stats) {
    sec_folded_row *row = row_for(fold, entry->name);
    if (!row) return SEC_FAIL("out of memory");

    add_type(row, entry->type);
    row->tensors++;
    row->values += (double)entry->count;
    row->bytes += sec_stored_bytes(entry);
    if (stats) sec_stats_merge(&row->stats, stats);
    return 0;
}

void sec_fold_report(const sec_fold *fold, bool has_stats, sec_report *report) {
    for (int64_t k = 0; k < fold->rows; k++) {
        const sec_folded_row *row = &fold->row[k];
        sec_result *result = sec_result_begin(report, row->name);
        sec_put_text(result, "dtype", "%s", row->types);
        sec_put_integer(result, "tensors", row->tensors);
        sec_put_integer(result, "values", (int64_t)SEC_MIN(row->values, 0x1p62));
        sec_put_real(result, "bytes", row->bytes);

        char size[32] = "";
        sec_append_byte_size(size, sizeof size, row->bytes);
        sec_put_text(result, "_size", "%s", size);

        if (has_stats) sec_put_stats(result, &(sec_entry){.dtype = SECANT_F64}, &row->stats);
        sec_result_add(report, result, SEC_PASS);
    }
}

void sec_fold_free(sec_fold *fold) {
    json_decref(fold->position_of_name);
    free(fold->row);
    sec_pool_free(&fold->pool);
}
