#include "train/instrument/table_rows.h"

#include "train/graph/transfer.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { PIECE_ELEMENTS = 1 << 16 };

/* An embedding whose table has no gradient is the lookup that comes before a sparse step. */
bool sec_moves_table_rows(const sec_node *node) {
    const char *op = node->kernel->op;
    return strcmp(op, "put_rows") == 0 || (strcmp(op, "embedding") == 0 && !node->launch.din[1].data);
}

static int compare_rows(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

int sec_table_rows_renumber(double *indices, int64_t count, sec_pool *pool, sec_table_rows *rows) {
    double *row = SEC_NEW(pool, double, count);
    if (!row) return SEC_FAILED;
    memcpy(row, indices, (size_t)count * sizeof *row);
    qsort(row, (size_t)count, sizeof *row, compare_rows);

    int64_t distinct = 0;
    for (int64_t i = 0; i < count; i++) {
        if (distinct > 0 && row[i] == row[distinct - 1]) continue;
        row[distinct] = row[i];
        distinct++;
    }

    for (int64_t i = 0; i < count; i++) {
        const double *found = bsearch(&indices[i], row, (size_t)distinct, sizeof *row, compare_rows);
        indices[i] = (double)(found - row);
    }
    *rows = (sec_table_rows){.row = row, .count = distinct};
    return 0;
}

int sec_table_rows_fetch(sec_graph *graph, const secant_tensor *table, const sec_table_rows *rows, double *values,
                         uint64_t *hash_of_others) {
    const int64_t width = table->shape[1];
    const int64_t rows_in_piece = SEC_MAX(PIECE_ELEMENTS / width, 1);
    const size_t row_bytes = (size_t)width * sizeof *values;
    double *piece = malloc((size_t)rows_in_piece * row_bytes); /* [rows_in_piece, width] */
    if (!piece) return SEC_FAIL("out of memory");

    int status = 0;
    int64_t next = 0;
    *hash_of_others = 0;
    for (int64_t first = 0; first < table->shape[0] && status == 0; first += rows_in_piece) {
        const int64_t count = SEC_MIN(rows_in_piece, table->shape[0] - first);
        const char *on_device = (const char *)table->data + first * width * sec_dtype(table->dtype)->size;
        status = sec_graph_get(graph, piece, on_device, count * width);

        for (; next < rows->count && rows->row[next] < (double)(first + count); next++) {
            double *in_use = piece + ((int64_t)rows->row[next] - first) * width;
            memcpy(values + next * width, in_use, row_bytes);
            memset(in_use, 0, row_bytes);
        }
        *hash_of_others = XXH3_64bits_withSeed(piece, (size_t)count * row_bytes, *hash_of_others);
    }

    free(piece);
    return status;
}
