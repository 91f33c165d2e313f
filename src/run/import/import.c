/* Imports a file: verifies it, finds its LSTM layers, writes them out, and reports each. */
#include "run/import/import.h"

#include "core/text.h"
#include "run/common/tensor_summary.h"
#include "run/import/convert.h"
#include "run/import/find_layers.h"
#include "store/checksums.h"
#include "store/replace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Before this version, Keras gave an LSTM hard_sigmoid gates by default. */
static const char FIRST_KERAS_WITH_SIGMOID_GATES[] = "2.3";

/* Verifies a file's checksums, if it has any. What is imported gets fresh ones, which must not vouch for damage. */
static int verify_checksums(sec_file *file) {
    if (!sec_has_root_hash(file)) return 0;
    SEC_TRY(sec_check_root_hash(file));

    for (int64_t i = 0; i < file->entries; i++) {
        const sec_entry *entry = &file->entry[i];
        if (entry->kind != SEC_TENSOR) continue;

        sec_tensor_summary unused;
        if (sec_summarise_tensor(file, entry, true, &unused)) return SEC_FAIL("%s: %s", entry->name, sec_message());
    }
    return 0;
}

static const char *gate_warning_from_config(const char *config) {
    if (!strstr(config, "hard_sigmoid")) return NULL;
    return "the model uses hard_sigmoid gates, so the standard LSTM gives other values";
}

/* Returns a warning if a Keras layer has, or may have, hard_sigmoid gates, and otherwise NULL. */
static const char *gate_warning(sec_file *file, const sec_import_layer *layer) {
    if (layer->layout == SEC_WEIGHTS_CUDNN) return NULL;
    if (file->keras_config) return gate_warning_from_config(file->keras_config);
    if (layer->framework != SEC_FROM_KERAS_2) return NULL;

    const sec_entry *root = &file->entry[0];
    const char *config;
    if (sec_file_attribute(file, root, "model_config", &file->pool, &config)) return NULL;
    if (config) return gate_warning_from_config(config);

    const char *version;
    if (sec_file_attribute(file, root, "keras_version", &file->pool, &version)) return NULL;
    if (version && sec_name_order(version, FIRST_KERAS_WITH_SIGMOID_GATES) >= 0) return NULL;
    return "this Keras had hard_sigmoid gates by default, with which the standard LSTM gives other values";
}

static const char *framework_name(const sec_import_layer *layer) {
    static const char *const names[] = {
        [SEC_FROM_PYTORCH] = "PyTorch",
        [SEC_FROM_KERAS_2] = "Keras 2",
        [SEC_FROM_KERAS_3] = "Keras 3",
    };
    return layer->layout == SEC_WEIGHTS_CUDNN ? "CuDNNLSTM" : names[layer->framework];
}

static void report_layer(sec_report *report, sec_file *file, const sec_import_layer *layer, int64_t layer_index) {
    char name[32];
    SEC_PRINT(name, "lstm%" PRId64, layer_index);

    sec_result *result = sec_result_begin(report, name);
    sec_put_integer(result, "inputs", layer->input_size);
    sec_put_integer(result, "hidden", layer->hidden_size);
    sec_put_text(result, "framework", "%s", framework_name(layer));
    sec_put_text(result, "source", "%s", layer->weight_hh->name);

    const char *warning = gate_warning(file, layer);
    if (warning) sec_put_text(result, "warning", "%s", warning);
    sec_result_add(report, result, SEC_PASS);
}

static int import_file(sec_file *file, sec_import_layer_list *list, const char *out_path, sec_report *report) {
    static const char *const columns[] = {"inputs", "hidden", "framework", "source", NULL};

    if (verify_checksums(file) || sec_import_find_layers(file, list))
        return SEC_FAIL("cannot import %s: %s", file->path, sec_message());
    SEC_TRY(sec_import_write_layers(file, list->layers, list->count, out_path));

    report->columns = columns;
    for (int64_t i = 0; i < list->count; i++) report_layer(report, file, &list->layers[i], i);
    sec_put_text(&report->top, "summary", "wrote %" PRId64 " layer%s to %s", list->count, list->count == 1 ? "" : "s",
                 out_path);
    return 0;
}

int sec_run_import(const sec_import_settings *settings, const char *path, sec_report *report) {
    if (!settings->out) return SEC_FAIL("import needs --out FILE");
    if (sec_same_file(path, settings->out))
        return SEC_FAIL("--out %s would overwrite the file that is imported", settings->out);

    sec_file file;
    sec_import_layer_list list = {0};
    int status = sec_file_open(&file, path, &settings->read);
    if (!status) status = import_file(&file, &list, settings->out, report);

    free(list.layers);
    sec_file_close(&file);
    return status;
}
