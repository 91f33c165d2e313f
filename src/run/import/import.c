/* Every framework here orders the gates i, f, g, o, as we do. They differ in names, transposition and biases. */
#include "run/import/import.h"

#include "core/text.h"
#include "run/common/tensor_summary.h"
#include "store/replace.h"
#include "store/seal.h"
#include "store/writer.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

/* A layer is known by its recurrent weights; the other tensors' names have another word in the place of `hh`. */
static const struct convention {
    const char *framework, *hh, *ih, *bias, *second_bias;
    bool is_transposed;
} conventions[] = {{"PyTorch", "weight_hh", "weight_ih", "bias_ih", "bias_hh", false},
                   {"Keras 2", "recurrent_kernel", "kernel", "bias", NULL, true},
                   {"Keras 3", "cell/vars/1", "cell/vars/0", "cell/vars/2", NULL, true}};

typedef struct {
    const struct convention *convention;
    const sec_entry *ih, *hh, *bias[2];
    int64_t I, H, place;
    bool is_cudnn;
} layer;

typedef struct {
    sec_file file;
    layer *layers;
    int64_t count;
    const char *order; /* the names of the model's layers, each in quotes */
    sec_writer writer;
} importer;

static const sec_entry *sibling(importer *m, const sec_entry *hh, const struct convention *c, const char *word) {
    const char *at = strstr(hh->name, c->hh);
    const char *name =
        word ? sec_pool_print(&m->file.pool, "%.*s%s%s", (int)(at - hh->name), hh->name, word, at + strlen(c->hh))
             : NULL;
    const sec_entry *entry = name ? sec_file_find(&m->file, name) : NULL;
    return entry && entry->kind == SEC_TENSOR ? entry : NULL;
}

/* Layers keep the model's order where the file records it, and the forward half of a bidirectional one comes first. */
static int64_t place_of(importer *m, const char *name) {
    const char *own = strncmp(name, "model_weights/", 14) == 0 ? name + 14
                      : strncmp(name, "layers/", 7) == 0       ? name + 7
                                                               : name;
    const char *quoted = sec_pool_print(&m->file.pool, "\"%.*s\"", (int)strcspn(own, "/"), own);
    const char *listed = m->order && quoted ? strstr(m->order, quoted) : NULL;
    return listed ? listed - m->order : 0;
}

static int add_layer(importer *m, const sec_entry *hh, const struct convention *c) {
    const int gates = c->is_transposed, units = !gates; /* the axes */
    layer l = {c,
               sibling(m, hh, c, c->ih),
               hh,
               {sibling(m, hh, c, c->bias), sibling(m, hh, c, c->second_bias)},
               .H = hh->shape[units]};
    if (!gates && sibling(m, hh, c, "weight_hr"))
        return SEC_FAIL("%s belongs to an LSTM with projections, which has no place in our layout", hh->name);
    if (!l.H || hh->shape[gates] != 4 * l.H) return 0;
    if (!l.ih || l.ih->rank != 2 || l.ih->shape[gates] != 4 * l.H || !l.ih->count)
        return SEC_FAIL("%s has no %s beside it that fits", hh->name, c->ih);
    if (!l.bias[0]) l.bias[0] = sibling(m, hh, c, "bias");
    l.I = l.ih->shape[units];
    l.is_cudnn = gates && l.bias[0] && l.bias[0]->count == 8 * l.H;
    l.place = place_of(m, hh->name);
    for (int k = 0; k < 2; k++)
        if (l.bias[k] && l.bias[k]->count != (l.is_cudnn ? 8 : 4) * l.H)
            return SEC_FAIL("%s does not fit a layer of %" PRId64 " units", l.bias[k]->name, l.H);
    const sec_entry *parts[] = {l.ih, l.hh, l.bias[0], l.bias[1]};
    for (int k = 0; k < SEC_COUNT(parts); k++)
        if (parts[k] && (parts[k]->is_unwritten || !sec_is_float(parts[k]->dtype)))
            return SEC_FAIL("%s %s", parts[k]->name,
                            parts[k]->is_unwritten ? "was never written" : "does not hold floats");
    SEC_TRY(sec_grow(&m->layers, m->count, sizeof l));
    m->layers[m->count++] = l;
    return 0;
}

static int in_order(const void *first, const void *second) {
    const layer *a = first, *b = second;
    const char *x = a->hh->name, *y = b->hh->name;
    if (a->place != b->place) return a->place > b->place ? 1 : -1;
    while (*x && *x == *y) x++, y++;
    const bool is_pair = (strncmp(x, "forward", 7) == 0 && strncmp(y, "backward", 8) == 0) ||
                         (strncmp(y, "forward", 7) == 0 && strncmp(x, "backward", 8) == 0);
    return is_pair ? *y - *x : sec_name_order(a->hh->name, b->hh->name);
}

/* Keras 3 stores a layer under its class's name and a count, and keeps the order only in its config. */
static void order_by_config(importer *m) {
    static const char *const classes[][2] = {{"LSTM", "lstm"}, {"Bidirectional", "bidirectional"}, {"RNN", "rnn"}};
    json_t *config = json_loads(m->file.keras_config, 0, NULL),
           *layers = json_object_get(json_object_get(config, "config"), "layers");
    int seen[SEC_COUNT(classes)] = {0};
    for (size_t l = 0; l < SEC_MIN(json_array_size(layers), 4096); l++)
        for (int k = 0; k < SEC_COUNT(classes); k++) {
            const char *class = json_string_value(json_object_get(json_array_get(layers, l), "class_name"));
            if (!class || strcmp(class, classes[k][0]) != 0) continue;
            m->order = sec_pool_print(&m->file.pool, "%s\"%s%s%.0d\"", m->order ? m->order : "", classes[k][1],
                                      seen[k] ? "_" : "", seen[k]);
            seen[k]++;
        }
    json_decref(config);
}

/* Whatever cannot be read might be a layer or a bias, and leaving it out would make another model. */
static int check_readable(const sec_entry *entry) {
    if (entry->is_external) return SEC_FAIL("%s lies in %s, which only --follow reads", entry->name, entry->target);
    return entry->problem || entry->is_dangling
               ? SEC_FAIL("%s: %s", entry->name, entry->problem ? entry->problem : "it links to nothing")
               : 0;
}

static int find_layers(importer *m) {
    sec_file *file = &m->file;
    const sec_entry *weights = sec_file_find(file, "model_weights");
    bool is_keras_1 = false;
    SEC_TRY(sec_file_attribute(file, weights ? weights : file->entry, "layer_names", &file->pool, &m->order));
    if (file->keras_config) order_by_config(m);
    for (const sec_entry *entry = file->entry; entry < file->entry + file->entries; entry++) {
        SEC_TRY(check_readable(entry));
        if (entry->kind != SEC_TENSOR || entry->rank != 2 || strncmp(entry->name, "optimizer", 9) == 0) continue;
        is_keras_1 |= strstr(entry->name, "_U_f") != NULL;
        for (const struct convention *c = conventions; c < conventions + SEC_COUNT(conventions); c++)
            if (strstr(entry->name, c->hh)) SEC_TRY(add_layer(m, entry, c));
    }
    if (!m->count && is_keras_1) return SEC_FAIL("it is a Keras 1 model; load it in Keras 2, and save it again");
    if (!m->count) return SEC_FAIL("it has no LSTM layer of Keras 2, Keras 3, CuDNNLSTM or PyTorch");
    qsort(m->layers, (size_t)m->count, sizeof *m->layers, in_order);
    return 0;
}

static void write_values(importer *m, const layer *l, const char *part, double *values, int64_t columns) {
    char name[64];
    const secant_tensor tensor = sec_tensor(NULL, l->hh->dtype == SECANT_F64 ? SECANT_F64 : SECANT_F32, columns ? 2 : 1,
                                            (int64_t[]){4 * l->H, columns});
    SEC_PRINT(name, "params/lstm%d/%s", (int)(l - m->layers), part);
    sec_writer_doubles(&m->writer, name, tensor, values);
}

/* Keras has [columns, 4H]. CuDNNLSTM has that shape too, but each gate's block, read row by row, is [H, columns]. */
static int write_matrix(importer *m, const layer *l, const sec_entry *entry, const char *part, int64_t columns,
                        sec_pool *pool) {
    const int64_t H = l->H;
    double *theirs, *ours = SEC_NEW(pool, double, entry->count);
    SEC_TRY(ours ? sec_file_doubles(&m->file, entry, pool, &theirs) : SEC_FAILED);
    for (int64_t i = 0; i < entry->count; i++) {
        const int64_t gate = i / (H * columns), inside = i % (H * columns);
        ours[i] = theirs[l->is_cudnn                    ? inside / H * 4 * H + gate * H + inside % H
                         : l->convention->is_transposed ? i % columns * 4 * H + i / columns
                                                        : i];
    }
    write_values(m, l, part, ours, columns);
    return 0;
}

static int write_layer(importer *m, const layer *l, sec_pool *pool) {
    double *sum = SEC_NEW(pool, double, 4 * l->H), *bias;
    if (!sum) return SEC_FAILED;
    SEC_TRY(write_matrix(m, l, l->ih, "weight_ih", l->I, pool));
    SEC_TRY(write_matrix(m, l, l->hh, "weight_hh", l->H, pool));
    for (int k = 0; k < 2; k++) {
        if (!l->bias[k]) continue;
        SEC_TRY(sec_file_doubles(&m->file, l->bias[k], pool, &bias));
        for (int64_t i = 0; i < l->bias[k]->count; i++) sum[i % (4 * l->H)] += bias[i];
    }
    write_values(m, l, "bias", sum, 0);
    return 0;
}

/* Keras had hard_sigmoid gates by default before 2.3. */
static const char *gate_warning(importer *m, const layer *l) {
    const char *config = m->file.keras_config, *version = NULL;
    if (l->is_cudnn || (!config && l->convention != &conventions[1])) return NULL;
    if (!config && (sec_file_attribute(&m->file, m->file.entry, "model_config", &m->file.pool, &config) ||
                    sec_file_attribute(&m->file, m->file.entry, "keras_version", &m->file.pool, &version)))
        return NULL;
    if (config)
        return strstr(config, "hard_sigmoid")
                   ? "the model uses hard_sigmoid gates, so the standard LSTM gives other values"
                   : NULL;
    return !version || sec_name_order(version, "2.3") < 0
               ? "this Keras had hard_sigmoid gates by default, with which the standard LSTM gives other values"
               : NULL;
}

static void report_layers(importer *m, const char *out, sec_report *report) {
    static const char *const columns[] = {"inputs", "hidden", "framework", "source", NULL};
    report->columns = columns;
    for (const layer *l = m->layers; l < m->layers + m->count; l++) {
        char name[32];
        SEC_PRINT(name, "lstm%d", (int)(l - m->layers));
        sec_result *result = sec_result_begin(report, name);
        const char *warning = gate_warning(m, l);
        sec_put_integer(result, "inputs", l->I);
        sec_put_integer(result, "hidden", l->H);
        sec_put_text(result, "framework", "%s", l->is_cudnn ? "CuDNNLSTM" : l->convention->framework);
        sec_put_text(result, "source", "%s", l->hh->name);
        if (warning) sec_put_text(result, "warning", "%s", warning);
        sec_result_add(report, result, SEC_PASS);
    }
    sec_put_text(&report->top, "summary", "wrote %" PRId64 " layer%s to %s", m->count, m->count == 1 ? "" : "s", out);
}

/* What is imported gets fresh checksums, which must not come to vouch for damage. */
static int verify(sec_file *file) {
    if (!sec_seal_is_claimed(file)) return 0;
    SEC_TRY(sec_seal_check_root(file));
    for (const sec_entry *entry = file->entry; entry < file->entry + file->entries; entry++)
        if (entry->kind == SEC_TENSOR && sec_survey_tensor(file, entry, true, &(sec_survey){0}))
            return SEC_FAIL("%s: %s", entry->name, sec_message());
    return 0;
}

static int import(importer *m, const sec_import_settings *s, const char *path, sec_report *report) {
    char config[64];
    if (!s->out) return SEC_FAIL("import needs --out FILE");
    if (sec_same_file(path, s->out)) return SEC_FAIL("--out %s would overwrite the file that is imported", s->out);
    SEC_TRY(sec_file_open(&m->file, path, &s->read));
    if (verify(&m->file) || find_layers(m)) return SEC_FAIL("cannot import %s: %s", path, sec_message());
    sec_writer_open(&m->writer);
    for (int64_t k = 0; k < m->count && !m->writer.status; k++) {
        sec_pool pool = {0};
        if (write_layer(m, &m->layers[k], &pool)) m->writer.status = SEC_FAILED;
        sec_pool_free(&pool);
    }
    SEC_PRINT(config, "{\"layers\": %" PRId64 "}", m->count);
    sec_writer_integer(&m->writer, "secant_format", SEC_CHECKPOINT_FORMAT);
    sec_writer_integer(&m->writer, "secant_import", 1);
    sec_writer_integer(&m->writer, "step", 0);
    sec_writer_text(&m->writer, "config", config);
    SEC_TRY(sec_writer_finish(&m->writer, s->out));
    report_layers(m, s->out, report);
    return 0;
}

int sec_run_import(const sec_import_settings *settings, const char *path, sec_report *report) {
    importer m = {0};
    int status = import(&m, settings, path, report);
    sec_file_close(&m.file);
    free(m.layers);
    return status;
}
