#include "tests/fuzz/targets.h"

#include "datasets/dataset.h"
#include "ops/signature.h"
#include "report/report.h"
#include "run/inspect/inspect.h"
#include "run/nightly/suite.h"
#include "store/decode.h"
#include "store/format.h"
#include "store/slice.h"

#include <stdlib.h>
#include <unistd.h>

static void require(bool holds) {
    if (!holds) abort();
}

static void write_file(const char *path, const uint8_t *bytes, size_t size) {
    unlink(path);
    FILE *file = fopen(path, "we");
    require(file && fwrite(bytes, 1, size, file) == size && !fclose(file));
}

/* A copy with a zero after it and no slack, so that a sanitizer sees a read past the end. */
static char *as_text(const uint8_t *bytes, size_t size) {
    char *text = calloc(size + 1, 1);
    require(text);
    return memcpy(text, bytes, size);
}

/* Lists the file with its values and attributes, and prints that in every format. */
static bool tensors(const sec_format *format, const uint8_t *bytes, size_t size) {
    sec_file file;
    sec_report report;
    write_file("tensors", bytes, size);
    const bool opens = !sec_file_open(&file, "tensors", NULL) && file.format == format;
    sec_file_close(&file);
    if (!opens) return false;
    sec_report_init(&report, "ls");
    sec_run_ls(&(sec_ls_settings){.attributes = true, .histograms = true}, "tensors", &(sec_words){0}, &report);
    for (int style = SEC_AS_TEXT; style <= SEC_AS_JUNIT; style++) {
        char *text = sec_report_text(&report, style, &size);
        require(text && strlen(text) == size && !strchr(text, '\033'));
        free(text);
    }
    sec_report_free(&report);
    return true;
}

static bool safetensors(const uint8_t *bytes, size_t size) { return tensors(&sec_safetensors_format, bytes, size); }
static bool npy(const uint8_t *bytes, size_t size) { return tensors(&sec_npy_format, bytes, size); }

/* The windows of data that was accepted hold only symbols and classes that the model has. */
static bool dataset(int task, const char *path) {
    sec_dataset data;
    sec_window window;
    const bool opens = !sec_dataset_open(&data, &(sec_data_settings){task, path, .batch = 2, .unroll = 3});
    if (opens) require(!sec_window_open(&window, &data.form, 3, 2, &data.pool));
    for (int step = 0; opens && step < 4; step++) {
        sec_dataset_next(&data, &window);
        for (int row = 0; row < 6; row++)
            require(window.targets[row] < (double)data.form.classes &&
                    (!data.form.symbols || window.inputs[row] < (double)data.form.symbols));
    }
    sec_dataset_close(&data);
    return opens;
}

/* The first byte is the length of the labels' file, and the images' file follows that. */
static bool idx(const uint8_t *bytes, size_t size) {
    if (!size || *bytes >= size) return false;
    write_file("labels", bytes + 1, *bytes);
    write_file("images", bytes + 1 + *bytes, size - 1 - *bytes);
    return dataset(SEC_ROWS, "images");
}

/* A table; or, on either side of a form feed, the files of two classes. */
static bool labelled(const uint8_t *bytes, size_t size) {
    const uint8_t *cut = memchr(bytes, '\f', size);
    if (!cut) return write_file("table", bytes, size), dataset(SEC_SENTIMENT, "table");
    write_file("texts.neg", bytes, (size_t)(cut - bytes));
    write_file("texts.pos", cut + 1, size - (size_t)(cut - bytes) - 1);
    return dataset(SEC_SENTIMENT, "texts");
}

/* A signature, its limits and its attributes, a line each. */
static bool signature(const uint8_t *bytes, size_t size) {
    static sec_signature s;
    char *text = as_text(bytes, size), *rest = text;
    const bool parses = !sec_signature_parse(&s, strsep(&rest, "\n")) &&
                        !sec_signature_limit(&s, strsep(&rest, "\n")) && !sec_signature_pin(&s, rest, size % 2);
    int64_t dims[SEC_MAX_DIMS];
    for (int d = 0; parses && d < s.dims; d++) dims[d] = s.dim[d].min + d;
    for (int k = 0; parses && k < s.inputs + s.outputs; k++) {
        secant_tensor tensor;
        require(sec_spec_tensor(&s.tensor[k], dims, SECANT_F32, &tensor) || secant_count(&tensor) >= 0);
        sec_extent_value(&s.tensor[k].bound, dims);
    }
    free(text);
    return parses;
}

static bool slice(const uint8_t *bytes, size_t size) {
    static const int64_t shape[] = {7, 1, (int64_t)1 << 40, 0};
    char *text = as_text(bytes, size);
    bool parses = false;
    for (int rank = 0; rank <= SEC_COUNT(shape); rank++) {
        sec_slice s;
        if (sec_slice_parse(&s, text, shape, rank)) continue;
        parses = true;
        for (int axis = 0; axis < rank; axis++) {
            const int64_t first = s.axis[axis].start, last = first + (s.axis[axis].count - 1) * s.axis[axis].step;
            require(!s.axis[axis].count || (SEC_MIN(first, last) >= 0 && SEC_MAX(first, last) < shape[axis]));
        }
    }
    free(text);
    return parses;
}

static int vet(const sec_words *words) {
    require(words->count > 0);
    return *words->item[words->count - 1] == '?' ? SEC_FAIL("it is no command") : 0;
}

static bool suite(const uint8_t *bytes, size_t size) {
    sec_suite s = {.path = "suite"};
    char *stored = as_text(bytes, size), *text;
    const bool parses =
        !sec_decode_text(s.path, stored, (int64_t)size, &s.pool, &text) && !sec_suite_parse(&s, text, vet);
    for (int64_t k = 0; parses && k < s.entries; k++)
        require(s.entry[k].run.count > 0 && sec_suite_find(&s, s.entry[k].name) == k);
    sec_suite_close(&s);
    free(stored);
    return parses;
}

const fuzz_target fuzz_targets[] = {
    {"safetensors", safetensors}, {"npy", npy},     {"idx", idx},     {"labelled", labelled},
    {"signature", signature},     {"slice", slice}, {"suite", suite}, {0}};
