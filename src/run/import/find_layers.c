/* Recognises LSTM layers by the names and the shapes of their tensors. */
#include "run/import/find_layers.h"

#include "run/import/layer_order.h"

#include <inttypes.h>
#include <string.h>

/* A layer is found by the name of its recurrent weights, which contains the word `weight_hh`. The names of its other
 * tensors are the same, with their own word in the place of that one. */
typedef struct {
    sec_import_framework framework;
    sec_weight_layout layout;
    const char *weight_hh;
    const char *weight_ih;
    const char *biases[SEC_IMPORT_MAX_BIASES];
    const char *projection; /* of an LSTM whose output is projected to a smaller size; or NULL */
} naming_convention;

static const naming_convention CONVENTIONS[] = {
    {
        .framework = SEC_FROM_PYTORCH,
        .layout = SEC_WEIGHTS_PYTORCH,
        .weight_hh = "weight_hh",
        .weight_ih = "weight_ih",
        .biases = {"bias_ih", "bias_hh"},
        .projection = "weight_hr",
    },
    {
        .framework = SEC_FROM_KERAS_2,
        .layout = SEC_WEIGHTS_KERAS,
        .weight_hh = "recurrent_kernel",
        .weight_ih = "kernel",
        .biases = {"bias"},
    },
    {
        .framework = SEC_FROM_KERAS_3,
        .layout = SEC_WEIGHTS_KERAS,
        .weight_hh = "cell/vars/1",
        .weight_ih = "cell/vars/0",
        .biases = {"cell/vars/2"},
    },
};

/* Returns the tensor of a layer that a word of its convention names, or NULL if it lacks the word or the tensor. */
static const sec_entry *find_sibling(sec_file *file, const sec_entry *weight_hh, const naming_convention *convention,
                                     const char *word) {
    if (!word) return NULL;

    const char *replaced = strstr(weight_hh->name, convention->weight_hh);
    const int prefix_length = (int)(replaced - weight_hh->name);
    const char *suffix = replaced + strlen(convention->weight_hh);
    const char *name = sec_pool_print(&file->pool, "%.*s%s%s", prefix_length, weight_hh->name, word, suffix);
    if (!name) return NULL;

    const sec_entry *entry = sec_file_find(file, name);
    return entry && entry->kind == SEC_TENSOR ? entry : NULL;
}

/* Returns the extent of the axis of a weight matrix that holds the gates, which is 4H in an LSTM. */
static int64_t gate_extent(const sec_entry *matrix, sec_weight_layout layout) {
    return matrix->shape[layout == SEC_WEIGHTS_PYTORCH ? 0 : 1];
}

/* Returns the extent of the other axis, which is the size of the vector that the matrix is applied to. */
static int64_t input_extent(const sec_entry *matrix, sec_weight_layout layout) {
    return matrix->shape[layout == SEC_WEIGHTS_PYTORCH ? 1 : 0];
}

static int find_input_weights(sec_file *file, const naming_convention *convention, sec_import_layer *layer) {
    const sec_entry *weight_ih = find_sibling(file, layer->weight_hh, convention, convention->weight_ih);
    const bool is_matrix = weight_ih && weight_ih->rank == 2 && weight_ih->count > 0;
    if (!is_matrix || gate_extent(weight_ih, layer->layout) != SEC_IMPORT_GATE_COUNT * layer->hidden_size)
        return SEC_FAIL("%s has no %s beside it that fits", layer->weight_hh->name, convention->weight_ih);

    layer->weight_ih = weight_ih;
    layer->input_size = input_extent(weight_ih, layer->layout);
    return 0;
}

/* Finds a layer's biases. Only their length tells a CuDNNLSTM from another Keras layer, so this sets that layout. */
static int find_biases(sec_file *file, const naming_convention *convention, sec_import_layer *layer) {
    for (int k = 0; k < SEC_IMPORT_MAX_BIASES; k++)
        layer->biases[k] = find_sibling(file, layer->weight_hh, convention, convention->biases[k]);

    /* Secant's own files have PyTorch's names for the weights, but a single bias. */
    if (!layer->biases[0]) layer->biases[0] = find_sibling(file, layer->weight_hh, convention, "bias");

    int64_t length = SEC_IMPORT_GATE_COUNT * layer->hidden_size;
    const bool has_joined_biases = layer->biases[0] && layer->biases[0]->count == 2 * length;
    if (layer->layout == SEC_WEIGHTS_KERAS && has_joined_biases) {
        layer->layout = SEC_WEIGHTS_CUDNN;
        length *= 2;
    }

    for (int k = 0; k < SEC_IMPORT_MAX_BIASES; k++) {
        const sec_entry *bias = layer->biases[k];
        if (bias && bias->count != length)
            return SEC_FAIL("%s does not fit a layer of %" PRId64 " units", bias->name, layer->hidden_size);
    }
    return 0;
}

static int require_float_values(const sec_import_layer *layer) {
    const sec_entry *tensors[] = {layer->weight_ih, layer->weight_hh, layer->biases[0], layer->biases[1]};
    for (int k = 0; k < SEC_COUNT(tensors); k++) {
        const sec_entry *tensor = tensors[k];
        if (!tensor) continue;

        if (tensor->is_unwritten) return SEC_FAIL("%s was never written", tensor->name);
        if (!sec_is_float(tensor->dtype)) return SEC_FAIL("%s does not hold floats", tensor->name);
    }
    return 0;
}

/* Adds the layer of a matrix that is named like recurrent weights, unless its shape is not an LSTM's, as in a GRU. */
static int add_layer_if_lstm(sec_file *file, const sec_entry *weight_hh, const naming_convention *convention,
                             sec_import_layer_list *list) {
    if (find_sibling(file, weight_hh, convention, convention->projection))
        return SEC_FAIL("%s belongs to an LSTM with projections, which has no place in our layout", weight_hh->name);

    const int64_t hidden_size = input_extent(weight_hh, convention->layout);
    if (hidden_size == 0 || gate_extent(weight_hh, convention->layout) != SEC_IMPORT_GATE_COUNT * hidden_size) return 0;

    sec_import_layer layer = {
        .framework = convention->framework,
        .layout = convention->layout,
        .hidden_size = hidden_size,
        .weight_hh = weight_hh,
    };
    SEC_TRY(find_input_weights(file, convention, &layer));
    SEC_TRY(find_biases(file, convention, &layer));
    SEC_TRY(require_float_values(&layer));

    SEC_TRY(sec_grow(&list->layers, list->count, sizeof layer));
    list->layers[list->count] = layer;
    list->count++;
    return 0;
}

/* Fails for an entry that cannot be read. It might be a layer or a bias, without which the model is another. */
static int require_readable(const sec_entry *entry) {
    if (entry->is_external) return SEC_FAIL("%s lies in %s, which only --follow reads", entry->name, entry->target);
    if (entry->problem) return SEC_FAIL("%s: %s", entry->name, entry->problem);
    if (entry->is_dangling) return SEC_FAIL("%s: it links to nothing", entry->name);
    return 0;
}

/* Whether an entry is a matrix of the model. An optimiser's state has the names and shapes of the weights too. */
static bool is_weight_matrix(const sec_entry *entry) {
    static const char optimizer_prefix[] = "optimizer";
    const bool is_optimizer_state = strncmp(entry->name, optimizer_prefix, strlen(optimizer_prefix)) == 0;
    return entry->kind == SEC_TENSOR && entry->rank == 2 && !is_optimizer_state;
}

/* Keras 1 has a matrix for each gate, and U_f is the recurrent one of the forget gate. */
static bool has_keras_1_lstm(const sec_file *file) {
    for (int64_t i = 0; i < file->entries; i++) {
        if (is_weight_matrix(&file->entry[i]) && strstr(file->entry[i].name, "_U_f")) return true;
    }
    return false;
}

int sec_import_find_layers(sec_file *file, sec_import_layer_list *list) {
    const char *layer_names;
    SEC_TRY(sec_import_read_layer_names(file, &layer_names));

    for (int64_t i = 0; i < file->entries; i++) {
        const sec_entry *entry = &file->entry[i];
        SEC_TRY(require_readable(entry));
        if (!is_weight_matrix(entry)) continue;

        for (int k = 0; k < SEC_COUNT(CONVENTIONS); k++) {
            const naming_convention *convention = &CONVENTIONS[k];
            if (strstr(entry->name, convention->weight_hh)) SEC_TRY(add_layer_if_lstm(file, entry, convention, list));
        }
    }

    if (list->count == 0) {
        if (has_keras_1_lstm(file)) return SEC_FAIL("it is a Keras 1 model; load it in Keras 2, and save it again");
        return SEC_FAIL("it has no LSTM layer of Keras 2, Keras 3, CuDNNLSTM or PyTorch");
    }

    sec_import_sort_layers(list->layers, list->count, layer_names, &file->pool);
    return 0;
}
