/* Rearranges the weights of imported layers, adds up their biases, and writes them as a file of Secant's. */
#include "run/import/convert.h"

#include "core/text.h"
#include "store/checksums.h"
#include "store/writer.h"

#include <inttypes.h>

/* The conversion of one layer. */
typedef struct {
    sec_file *source;
    const sec_import_layer *layer;
    int64_t layer_index;
    sec_writer *writer;
    sec_pool pool;
} layer_conversion;

/* Writes a tensor of the layer: in f64 if its recurrent weights are, and otherwise in f32. */
static void write_tensor(const layer_conversion *conversion, const char *name, int rank, const int64_t *shape,
                         const double *values) {
    const secant_dtype dtype = conversion->layer->weight_hh->dtype == SECANT_F64 ? SECANT_F64 : SECANT_F32;

    char full_name[64];
    SEC_PRINT(full_name, "params/lstm%" PRId64 "/%s", conversion->layer_index, name);
    sec_writer_doubles(conversion->writer, full_name, sec_tensor(NULL, dtype, rank, shape), values);
}

/* Returns where element [row, column] of Secant's [4H, column_count] matrix lies in the layer's own matrix. */
static int64_t source_position(const sec_import_layer *layer, int64_t row, int64_t column, int64_t column_count) {
    const int64_t hidden_size = layer->hidden_size;
    const int64_t row_count = SEC_IMPORT_GATE_COUNT * hidden_size;
    if (layer->layout == SEC_WEIGHTS_PYTORCH) return row * column_count + column;
    if (layer->layout == SEC_WEIGHTS_KERAS) return column * row_count + row;

    const int64_t gate = row / hidden_size;
    const int64_t position_in_gate = (row % hidden_size) * column_count + column;
    const int64_t source_row = position_in_gate / hidden_size;
    const int64_t source_column = gate * hidden_size + position_in_gate % hidden_size;
    return source_row * row_count + source_column;
}

static int convert_matrix(layer_conversion *conversion, const sec_entry *matrix, const char *name,
                          int64_t column_count) {
    double *converted = SEC_NEW(&conversion->pool, double, matrix->count);
    if (!converted) return SEC_FAILED;
    double *stored;
    SEC_TRY(sec_file_read_doubles(conversion->source, matrix, &conversion->pool, &stored));

    const int64_t row_count = SEC_IMPORT_GATE_COUNT * conversion->layer->hidden_size;
    for (int64_t row = 0; row < row_count; row++) {
        for (int64_t column = 0; column < column_count; column++) {
            const int64_t position = source_position(conversion->layer, row, column, column_count);
            converted[row * column_count + column] = stored[position];
        }
    }

    write_tensor(conversion, name, 2, (int64_t[]){row_count, column_count}, converted);
    return 0;
}

/* Writes the sum of all the layer's biases, which is zero if it has none. */
static int convert_biases(layer_conversion *conversion) {
    const int64_t length = SEC_IMPORT_GATE_COUNT * conversion->layer->hidden_size;
    double *sum = SEC_NEW(&conversion->pool, double, length);
    if (!sum) return SEC_FAILED;

    for (int k = 0; k < SEC_IMPORT_MAX_BIASES; k++) {
        const sec_entry *bias = conversion->layer->biases[k];
        if (!bias) continue;

        double *values;
        SEC_TRY(sec_file_read_doubles(conversion->source, bias, &conversion->pool, &values));
        for (int64_t i = 0; i < bias->count; i++) sum[i % length] += values[i];
    }

    write_tensor(conversion, "bias", 1, &length, sum);
    return 0;
}

static int convert_layer(layer_conversion *conversion) {
    const sec_import_layer *layer = conversion->layer;
    SEC_TRY(convert_matrix(conversion, layer->weight_ih, "weight_ih", layer->input_size));
    SEC_TRY(convert_matrix(conversion, layer->weight_hh, "weight_hh", layer->hidden_size));
    return convert_biases(conversion);
}

static void write_root_attributes(sec_writer *writer, int64_t layer_count) {
    char config[64];
    SEC_PRINT(config, "{\"layers\": %" PRId64 "}", layer_count);

    sec_writer_integer(writer, "secant_format", SEC_CHECKPOINT_FORMAT);
    sec_writer_integer(writer, "secant_import", 1);
    sec_writer_integer(writer, "step", 0);
    sec_writer_text(writer, "config", config);
}

int sec_import_write_layers(sec_file *source, const sec_import_layer *layers, int64_t count, const char *path) {
    sec_writer writer;
    sec_writer_open(&writer);

    /* A failure is kept in the writer, so that sec_writer_finish reports it and writes no file. */
    for (int64_t i = 0; i < count; i++) {
        if (writer.status) break;

        layer_conversion conversion = {.source = source, .layer = &layers[i], .layer_index = i, .writer = &writer};
        if (convert_layer(&conversion)) writer.status = SEC_FAILED;
        sec_pool_free(&conversion.pool);
    }

    write_root_attributes(&writer, count);
    return sec_writer_finish(&writer, path);
}
