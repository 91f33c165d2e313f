/* The fuzz targets, each with the promises that it holds its parser to, and their table. */
#include "tests/fuzz/targets.h"

#include "datasets/dataset.h"
#include "emu/isa/decode.h"
#include "emu/ptx/module.h"
#include "ops/op.h"
#include "report/report.h"
#include "run/inspect/ls.h"
#include "run/nightly/suite_file.h"
#include "store/decode.h"
#include "store/file.h"
#include "store/gguf/reader.h"
#include "store/npy.h"
#include "store/safetensors/single.h"
#include "store/slice.h"
#include "store/torch/distributed.h"
#include "store/torch/reader.h"
#include "verify/case/subject.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The windows that are drawn from a dataset that opens. */
enum { WINDOW_STEPS = 3, WINDOW_BATCH = 2, WINDOWS_DRAWN = 4 };

static void require(bool holds) {
    if (!holds) abort();
}

static void write_file(const char *path, const uint8_t *bytes, size_t size) {
    unlink(path);
    FILE *file = fopen(path, "we");
    require(file);
    require(fwrite(bytes, 1, size, file) == size);
    require(fclose(file) == 0);
}

/* Returns a malloc'ed copy with a zero after it and no slack, so that a sanitizer sees a read past the end. */
static char *copy_as_text(const uint8_t *bytes, size_t size) {
    char *text = calloc(size + 1, 1);
    require(text);
    memcpy(text, bytes, size);
    return text;
}

static bool opens_as(const char *path, const sec_format *format) {
    sec_file file;
    const bool opens = sec_file_open(&file, path, NULL) == 0 && file.format == format;
    sec_file_close(&file);
    return opens;
}

/* Lists a file with its values and attributes. In no style may the report hold a zero byte or a terminal's escape. */
static void require_clean_listing(const char *path) {
    const sec_ls_settings settings = {.attributes = true, .histograms = true};
    const sec_words no_globs = {0};
    sec_report report;
    sec_report_init(&report, "ls");
    sec_run_ls(&settings, path, &no_globs, &report);

    for (int style = SEC_AS_TEXT; style <= SEC_AS_JUNIT; style++) {
        size_t size;
        char *text = sec_report_text(&report, style, &size);
        require(text);
        require(strlen(text) == size);
        require(!strchr(text, '\033'));
        free(text);
    }
    sec_report_free(&report);
}

static bool accepts_tensor_file(const sec_format *format, const uint8_t *bytes, size_t size) {
    write_file("tensors", bytes, size);
    if (!opens_as("tensors", format)) return false;

    require_clean_listing("tensors");
    return true;
}

static bool accepts_safetensors(const uint8_t *bytes, size_t size) {
    return accepts_tensor_file(&sec_safetensors_format, bytes, size);
}

static bool accepts_npy(const uint8_t *bytes, size_t size) {
    return accepts_tensor_file(&sec_npy_format, bytes, size);
}

static bool accepts_torch(const uint8_t *bytes, size_t size) {
    return accepts_tensor_file(&sec_torch_format, bytes, size);
}

static bool accepts_gguf(const uint8_t *bytes, size_t size) {
    return accepts_tensor_file(&sec_gguf_format, bytes, size);
}

/* The input is both the metadata and the only shard, whose chunks lie behind the end of the metadata's pickle. */
static bool accepts_distributed(const uint8_t *bytes, size_t size) {
    mkdir("folder", S_IRWXU);
    write_file("folder/" SEC_DISTRIBUTED_METADATA, bytes, size);
    write_file("folder/shard", bytes, size);
    if (!opens_as("folder", &sec_distributed_format)) return false;

    require_clean_listing("folder");
    return true;
}

/* The windows of a dataset may hold only symbols and classes that the model has. */
static void require_windows_in_range(sec_dataset *data) {
    const sec_data_form *form = &data->form;
    sec_window window;
    require(sec_window_open(&window, form, WINDOW_STEPS, WINDOW_BATCH, &data->pool) == 0);

    for (int drawn = 0; drawn < WINDOWS_DRAWN; drawn++) {
        sec_dataset_next(data, &window);
        for (int position = 0; position < WINDOW_STEPS * WINDOW_BATCH; position++) {
            require(window.targets[position] < (double)form->classes);
            if (form->symbols) require(window.inputs[position] < (double)form->symbols);
        }
    }
}

static bool accepts_dataset(int task, const char *path) {
    const sec_data_settings settings = {.task = task, .data = path, .batch = WINDOW_BATCH, .unroll = WINDOW_STEPS};
    sec_dataset data;
    const bool opens = sec_dataset_open(&data, &settings) == 0;
    if (opens) require_windows_in_range(&data);

    sec_dataset_close(&data);
    return opens;
}

/* The input is one byte with the size of the labels' file, then that file, and then the images' file. */
static bool accepts_idx(const uint8_t *bytes, size_t size) {
    if (size == 0) return false;
    const size_t labels_size = bytes[0];
    const size_t images_offset = 1 + labels_size;
    if (images_offset > size) return false;

    write_file("labels", bytes + 1, labels_size);
    write_file("images", bytes + images_offset, size - images_offset);
    return accepts_dataset(SEC_ROWS_TASK, "images");
}

/* The input is a table; or, on either side of a form feed, the files of two classes. */
static bool accepts_labelled(const uint8_t *bytes, size_t size) {
    const uint8_t *form_feed = memchr(bytes, '\f', size);
    if (!form_feed) {
        write_file("table", bytes, size);
        return accepts_dataset(SEC_SENTIMENT_TASK, "table");
    }

    const size_t negative_size = (size_t)(form_feed - bytes);
    write_file("texts.neg", bytes, negative_size);
    write_file("texts.pos", form_feed + 1, size - negative_size - 1);
    return accepts_dataset(SEC_SENTIMENT_TASK, "texts");
}

/* At small sizes, each tensor of a signature must be refused or have a count that is not negative, and its bound must
 * be computed without a fault. */
static void require_usable_tensors(const sec_signature *signature) {
    int64_t dims[SEC_MAX_DIMS];
    for (int dim = 0; dim < signature->dims; dim++) dims[dim] = signature->dim[dim].min + dim;

    double attributes[SEC_MAX_ATTRIBUTES];
    for (int a = 0; a < signature->attributes; a++) attributes[a] = signature->attribute[a].choice[0];

    const sec_sizes sizes = {.dim = dims, .attribute = attributes};
    (void)sec_check_limits(signature, sizes);
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        secant_tensor tensor;
        const bool has_shape = sec_spec_tensor(&signature->tensor[k], sizes, SECANT_F32, &tensor) == 0;
        if (has_shape) require(secant_count(&tensor) >= 0);
        sec_extent_value(&signature->tensor[k].bound, sizes);
    }
}

/* The input is a descriptor's signature, limits, attributes, mutates and aliases, on a line each. */
static bool accepts_signature(const uint8_t *bytes, size_t size) {
    char *text = copy_as_text(bytes, size);
    char *rest = text;
    secant_kernel kernel = {.dtype = SECANT_F32, .forward = sec_absent_pass};
    kernel.signature = strsep(&rest, "\n");
    kernel.limits = strsep(&rest, "\n");
    kernel.attributes = strsep(&rest, "\n");
    kernel.mutates = strsep(&rest, "\n");
    kernel.aliases = rest;

    static sec_signature signature;
    const bool parses = sec_kernel_signature(&kernel, &signature) == 0;
    if (parses) require_usable_tensors(&signature);

    free(text);
    return parses;
}

static void require_inside_axis(const sec_slice_axis *selected, int64_t size) {
    if (selected->count == 0) return;

    const int64_t first = selected->start;
    const int64_t last = first + (selected->count - 1) * selected->step;
    require(SEC_MIN(first, last) >= 0);
    require(SEC_MAX(first, last) < size);
}

/* The slice is tried on each prefix of a shape that has an ordinary, a single, a vast and an empty axis. */
static bool accepts_slice(const uint8_t *bytes, size_t size) {
    static const int64_t shape[] = {7, 1, (int64_t)1 << 40, 0};
    char *text = copy_as_text(bytes, size);
    bool parses_at_some_rank = false;

    for (int rank = 0; rank <= SEC_COUNT(shape); rank++) {
        sec_slice slice;
        if (sec_slice_parse(&slice, text, shape, rank) != 0) continue;

        parses_at_some_rank = true;
        for (int axis = 0; axis < rank; axis++) require_inside_axis(&slice.axis[axis], shape[axis]);
    }

    free(text);
    return parses_at_some_rank;
}

/* Stands in for the check of a suite's commands. It refuses one whose last word starts with a question mark. */
static int check_command(const sec_words *words, sec_word_role *roles) {
    require(words->count > 0);
    for (int k = 1; k < words->count; k++) roles[k] = SEC_INPUT_FILES;

    const char *last_word = words->item[words->count - 1];
    return last_word[0] == '?' ? SEC_FAIL("it is no command") : 0;
}

/* Each entry of a suite must have a command, and be found by its name. */
static void require_complete_entries(sec_suite *suite) {
    for (int64_t k = 0; k < suite->entries; k++) {
        require(suite->entry[k].run.count > 0);
        require(sec_suite_find(suite, suite->entry[k].name) == k);
    }
}

static bool accepts_suite(const uint8_t *bytes, size_t size) {
    sec_suite suite = {.path = "suite", .folder = "."};
    char *stored = copy_as_text(bytes, size);
    char *text;
    const bool parses = sec_decode_text(suite.path, stored, (int64_t)size, &suite.pool, &text) == 0 &&
                        sec_suite_parse(&suite, text, check_command) == 0;
    if (parses) require_complete_entries(&suite);

    sec_suite_close(&suite);
    free(stored);
    return parses;
}

/* Variables of over a kilobyte are refused, so that fuzzing needs little memory. */
static int place_variable(void *pool, emu_variable *variable, uint8_t **bytes) {
    if (variable->bytes > 1024) return SEC_FAIL("it is too large");

    *bytes = SEC_NEW((sec_pool *)pool, uint8_t, variable->bytes);
    return *bytes ? 0 : SEC_FAILED;
}

/* The interpreter trusts that an instruction's line, label and rows exist. */
static void require_sound_instruction(const emu_module *module, const emu_function *function,
                                      const emu_instruction *instruction) {
    require(instruction->site >= 0 && instruction->site < module->sites);

    emu_form form;
    if (!emu_decode(instruction, &form)) return;

    require(instruction->target >= 0 && instruction->target < function->instructions);
    for (int k = 0; k < instruction->operands; k++) {
        const emu_value *values = emu_operand_values(instruction, k);
        for (int v = 0; v < instruction->operand[k].count; v++)
            require(values[v].row < function->rows && ~values[v].row < module->constants);
    }
}

static bool accepts_ptx(const uint8_t *bytes, size_t size) {
    char *text = copy_as_text(bytes, size);
    sec_pool variables = {0};
    emu_module module = {0};
    const bool parses = emu_parse_module(&module, text, place_variable, &variables) == 0;
    free(text);

    for (int64_t f = 0; parses && f < module.functions; f++) {
        const emu_function *function = module.function[f];
        for (int64_t k = 0; k < function->instructions; k++)
            require_sound_instruction(&module, function, &function->code[k]);
    }

    emu_module_close(&module);
    sec_pool_free(&variables);
    return parses;
}

static const fuzz_target targets[] = {
    {.name = "safetensors", .accepts = accepts_safetensors},
    {.name = "npy", .accepts = accepts_npy},
    {.name = "torch", .accepts = accepts_torch},
    {.name = "distributed", .accepts = accepts_distributed},
    {.name = "gguf", .accepts = accepts_gguf},
    {.name = "idx", .accepts = accepts_idx},
    {.name = "labelled", .accepts = accepts_labelled},
    {.name = "signature", .accepts = accepts_signature},
    {.name = "slice", .accepts = accepts_slice},
    {.name = "suite", .accepts = accepts_suite},
    {.name = "ptx", .accepts = accepts_ptx},
};

const fuzz_target *fuzz_target_named(const char *name) {
    for (int k = 0; k < SEC_COUNT(targets); k++)
        if (strcmp(targets[k].name, name) == 0) return &targets[k];
    return NULL;
}
