/* Recovers the order of a model's layers, which the alphabetical order of a file's tensors has lost. */
#include "run/import/layer_order.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* Bounds the work that a config can ask for, since the list of names is copied for each layer that is added to it. */
enum { MAX_CONFIG_LAYERS = 4096 };

/* The Keras 3 classes that may hold an LSTM, and the names that their weights are stored under. */
static const struct {
    const char *class_name;
    const char *stored_name;
} RECURRENT_CLASSES[] = {
    {.class_name = "LSTM", .stored_name = "lstm"},
    {.class_name = "Bidirectional", .stored_name = "bidirectional"},
    {.class_name = "RNN", .stored_name = "rnn"},
};

static const char *append_stored_name(const char *layer_names, const char *stored_name, int earlier_count,
                                      sec_pool *pool) {
    if (!layer_names) layer_names = "";
    if (earlier_count == 0) return sec_pool_print(pool, "%s\"%s\"", layer_names, stored_name);
    return sec_pool_print(pool, "%s\"%s_%d\"", layer_names, stored_name, earlier_count);
}

/* Appends the names of the recurrent layers in a Keras 3 config. Keras 3 stores a layer under the name of its class and
 * a count, as in "lstm" and "lstm_1", and keeps the order only in its config. */
static const char *append_names_from_config(const char *layer_names, const char *config_json, sec_pool *pool) {
    json_t *model = json_loads(config_json, 0, NULL);
    const json_t *layers = json_object_get(json_object_get(model, "config"), "layers");
    const size_t layer_count = SEC_MIN(json_array_size(layers), MAX_CONFIG_LAYERS);

    int count_of_class[SEC_COUNT(RECURRENT_CLASSES)] = {0};
    for (size_t i = 0; i < layer_count; i++) {
        const char *class_name = json_string_value(json_object_get(json_array_get(layers, i), "class_name"));
        if (!class_name) continue;

        for (int k = 0; k < SEC_COUNT(RECURRENT_CLASSES); k++) {
            if (strcmp(class_name, RECURRENT_CLASSES[k].class_name) != 0) continue;
            layer_names = append_stored_name(layer_names, RECURRENT_CLASSES[k].stored_name, count_of_class[k], pool);
            count_of_class[k]++;
        }
    }

    json_decref(model);
    return layer_names;
}

int sec_import_read_layer_names(sec_file *file, const char **layer_names) {
    /* Keras 2 has the attribute on this group in a file of a whole model, and on the root in a file of weights. */
    const sec_entry *weights_group = sec_file_find(file, "model_weights");
    const sec_entry *owner = weights_group ? weights_group : &file->entry[0];
    SEC_TRY(sec_file_attribute(file, owner, "layer_names", &file->pool, layer_names));

    if (file->keras_config) *layer_names = append_names_from_config(*layer_names, file->keras_config, &file->pool);
    return 0;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Returns a tensor's name without the group in which Keras keeps all layers, so that it starts with its layer's. */
static const char *without_layers_group(const char *tensor_name) {
    static const char *const groups[] = {"model_weights/", "layers/"};
    for (int k = 0; k < SEC_COUNT(groups); k++) {
        if (starts_with(tensor_name, groups[k])) return tensor_name + strlen(groups[k]);
    }
    return tensor_name;
}

/* Returns the offset in `layer_names` of the layer that a tensor belongs to, or 0 if it is not listed. */
static int64_t position_in_model(const char *tensor_name, const char *layer_names, sec_pool *pool) {
    if (!layer_names) return 0;

    const char *layer_name = without_layers_group(tensor_name);
    const char *quoted_name = sec_pool_print(pool, "\"%.*s\"", (int)strcspn(layer_name, "/"), layer_name);
    const char *listed = quoted_name ? strstr(layer_names, quoted_name) : NULL;
    return listed ? listed - layer_names : 0;
}

/* Orders names naturally, except that "forward" comes before "backward" where they first differ. */
static int compare_tensor_names(const char *left, const char *right) {
    size_t common = 0;
    while (left[common] && left[common] == right[common]) common++;

    if (starts_with(left + common, "forward") && starts_with(right + common, "backward")) return -1;
    if (starts_with(left + common, "backward") && starts_with(right + common, "forward")) return 1;
    return sec_name_order(left, right);
}

static int compare_layers(const void *left_layer, const void *right_layer) {
    const sec_import_layer *left = left_layer;
    const sec_import_layer *right = right_layer;
    if (left->model_position != right->model_position) return left->model_position > right->model_position ? 1 : -1;
    return compare_tensor_names(left->weight_hh->name, right->weight_hh->name);
}

void sec_import_sort_layers(sec_import_layer *layers, int64_t count, const char *layer_names, sec_pool *pool) {
    for (int64_t i = 0; i < count; i++)
        layers[i].model_position = position_in_model(layers[i].weight_hh->name, layer_names, pool);
    qsort(layers, (size_t)count, sizeof *layers, compare_layers);
}
