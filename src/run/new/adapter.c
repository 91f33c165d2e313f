#include "run/new/adapter.h"

#include "core/text.h"
#include "ops/syntax/tensors.h"
#include "run/new/identifiers.h"

#include <ctype.h>
#include <stdlib.h>

enum { LINE_WIDTH = 120 };

static const struct {
    const char *c_type;
    const char *constant;
} dtype_texts[] = {
    [SECANT_F64] = {"double", "SECANT_F64"},   [SECANT_F32] = {"float", "SECANT_F32"},
    [SECANT_F16] = {"uint16_t", "SECANT_F16"}, [SECANT_BF16] = {"uint16_t", "SECANT_BF16"},
    [SECANT_I32] = {.c_type = "int32_t"},      [SECANT_I8] = {.c_type = "int8_t"},
    [SECANT_U8] = {.c_type = "uint8_t"},       [SECANT_I64] = {.c_type = "int64_t"},
    [SECANT_BOOL] = {.c_type = "uint8_t"},     [SECANT_F8E4M3] = {.c_type = "uint8_t"},
    [SECANT_F8E5M2] = {.c_type = "uint8_t"},
};

typedef enum { FORWARD, BACKWARD, REFERENCE } function_kind;

typedef struct {
    FILE *out;
    const sec_adapter_request *request;
    sec_signature signature;

    /* The names of the variables. */
    sec_identifiers identifiers;
    const char *dim[SEC_MAX_DIMS];
    const char *attribute[SEC_MAX_ATTRIBUTES];
    const char *tensor[SEC_MAX_TENSORS];
    const char *gradient[SEC_MAX_TENSORS];

    /* Those that the current function has declared. */
    const char *declared[SEC_MAX_DIMS + SEC_MAX_ATTRIBUTES + 3 * SEC_MAX_TENSORS];
    int declared_count;
} adapter;

static int tensor_count(const adapter *writer) {
    return writer->signature.inputs + writer->signature.outputs;
}

static void name_variables(adapter *writer) {
    const sec_signature *signature = &writer->signature;
    sec_identifiers *identifiers = &writer->identifiers;
    for (int k = 0; k < tensor_count(writer); k++)
        writer->tensor[k] = sec_new_identifier(identifiers, "", signature->tensor[k].name);
    for (int d = 0; d < signature->dims; d++)
        writer->dim[d] = sec_new_identifier(identifiers, "", signature->dim[d].name);
    for (int a = 0; a < signature->attributes; a++)
        writer->attribute[a] = sec_new_identifier(identifiers, "", signature->attribute[a].name);
    for (int k = 0; k < tensor_count(writer); k++)
        writer->gradient[k] = sec_new_identifier(identifiers, "grad_", writer->tensor[k]);
}

/* Returns the name, having noted that it is being declared. */
static const char *declare(adapter *writer, const char *name) {
    writer->declared[writer->declared_count++] = name;
    return name;
}

static void declare_sizes(adapter *writer) {
    const sec_signature *signature = &writer->signature;
    for (int d = 0; d < signature->dims; d++)
        fprintf(writer->out, "    const int64_t %s = secant_dim(call, \"%s\");\n", declare(writer, writer->dim[d]),
                signature->dim[d].name);

    for (int a = 0; a < signature->attributes; a++)
        fprintf(writer->out, "    const double %s = secant_attr(call, \"%s\");\n",
                declare(writer, writer->attribute[a]), signature->attribute[a].name);
}

/* `field` is that of secant_call. A reference gets every float in its own type. */
static void declare_pointer(adapter *writer, function_kind kind, const char *field, int tensor, const char *name) {
    const sec_signature *signature = &writer->signature;
    const sec_spec *spec = &signature->tensor[tensor];
    const int index = tensor < signature->inputs ? tensor : tensor - signature->inputs;
    const secant_dtype dtype = spec->dtype ? spec->dtype : writer->request->dtype;

    if (kind == REFERENCE && !spec->reference_dtype)
        fprintf(writer->out, "    real *%s = (real *)call->%s[%d].data;\n", declare(writer, name), field, index);
    else
        fprintf(writer->out, "    %s *%s = secant_%s_%s(call, %d);\n", dtype_texts[dtype].c_type, declare(writer, name),
                field, sec_dtype(dtype)->name, index);
}

static void declare_tensors(adapter *writer, function_kind kind) {
    for (int k = 0; k < tensor_count(writer); k++) {
        const sec_spec *spec = &writer->signature.tensor[k];
        const bool is_input = k < writer->signature.inputs;
        const bool is_left_out = !is_input && (spec->in_place_with >= 0 || (kind == REFERENCE && spec->saved));
        if (!is_left_out) declare_pointer(writer, kind, is_input ? "in" : "out", k, writer->tensor[k]);
    }
}

static void declare_gradients(adapter *writer) {
    for (int k = 0; k < tensor_count(writer); k++) {
        const sec_spec *spec = &writer->signature.tensor[k];
        if (!sec_spec_has_gradient(spec)) continue;

        declare_pointer(writer, BACKWARD, k < writer->signature.inputs ? "din" : "dout", k, writer->gradient[k]);
        if (spec->sparse) fprintf(writer->out, "    /* Its rows are numbered in call->rows[%d]. */\n", k);
    }
}

/* Keeps the compiler from warning of the variables until the author uses them. */
static void write_placeholder(adapter *writer, const char *task) {
    fprintf(writer->out, "\n    /* In place of these lines, %s, and return 0. */\n   ", task);

    size_t column = 0;
    for (int k = 0; k < writer->declared_count; k++) {
        const size_t width = strlen(" (void);") + strlen(writer->declared[k]);
        if (column + width > LINE_WIDTH - strlen("    ")) {
            fputs("\n   ", writer->out);
            column = 0;
        }

        fprintf(writer->out, " (void)%s;", writer->declared[k]);
        column += width;
    }
    fputs("\n    return SECANT_UNSUPPORTED;\n", writer->out);
}

static void write_body(adapter *writer, function_kind kind, const char *task) {
    writer->declared_count = 0;
    declare_sizes(writer);
    declare_tensors(writer, kind);
    if (kind == BACKWARD) declare_gradients(writer);

    if (writer->request->cuda && kind != REFERENCE)
        fprintf(writer->out, "    const cudaStream_t %s = (cudaStream_t)call->stream;\n", declare(writer, "stream"));
    write_placeholder(writer, task);
}

static bool has_gradients(const sec_signature *signature) {
    bool has_din = false;
    bool has_dout = false;
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        if (!sec_spec_has_gradient(&signature->tensor[k])) continue;
        if (k < signature->inputs)
            has_din = true;
        else
            has_dout = true;
    }
    return has_din && has_dout;
}

/* A signature that has parsed has no quote or backslash, but may have line breaks. */
static void write_signature(const adapter *writer) {
    for (const char *c = writer->request->signature; *c; c++) fputc(iscntrl((unsigned char)*c) ? ' ' : *c, writer->out);
}

static void write_heading(const adapter *writer) {
    fputs("/* An adapter for a kernel with the signature\n *\n *     ", writer->out);
    write_signature(writer);
    fprintf(writer->out,
            "\n *\n * The tensors are contiguous and row-major%s. secant-kernel(3) describes the interface. */\n"
            "#include <secant/access.h>\n#include <%s>\n",
            writer->request->cuda ? ", and lie on the GPU" : "", writer->request->cuda ? "math.h" : "tgmath.h");
}

static void write_functions(adapter *writer) {
    fputs("\nstatic int forward(const secant_call *call) {\n", writer->out);
    write_body(writer, FORWARD, "call your function");
    fputs("}\n", writer->out);

    if (has_gradients(&writer->signature)) {
        fputs(
            "\n/* Writes the gradient of each input. If you have no backward pass, delete this and its line below. */\n"
            "static int backward(const secant_call *call) {\n",
            writer->out);
        write_body(writer, BACKWARD, "call your function");
        fputs("}\n", writer->out);
    }

    fputs("\n/* The forward pass again on the host, as plainly as possible. It is compiled with `real` as double, to "
          "which the\n"
          " * outputs are held, and as float, which shows how much the formula rounds. */\n"
          "SECANT_REFERENCE(reference, {\n",
          writer->out);
    write_body(writer, REFERENCE, "compute the outputs");
    fputs("})\n", writer->out);
}

/* The fields come in the order that C++ demands. */
static void write_descriptor(const adapter *writer) {
    const sec_adapter_request *request = writer->request;
    fprintf(writer->out, "\nSECANT_KERNELS({\n    .name = \"%s\",\n    .signature = \"", request->name);
    write_signature(writer);
    fprintf(writer->out, "\",\n    .dtype = %s,\n    .forward = forward,\n", dtype_texts[request->dtype].constant);

    if (has_gradients(&writer->signature)) fputs("    .backward = backward,\n", writer->out);
    fputs("    .reference = reference,\n", writer->out);
    if (request->cuda) fputs("    .device = \"cuda\",\n", writer->out);
    fputs("    .reference_f32 = reference_f32,\n})\n", writer->out);
}

static int write_adapter(adapter *writer) {
    SEC_TRY(sec_signature_parse(&writer->signature, writer->request->signature, NULL));
    name_variables(writer);
    if (writer->identifiers.pool.failed) return SEC_FAILED;

    write_heading(writer);
    write_functions(writer);
    write_descriptor(writer);
    return 0;
}

int sec_write_adapter(FILE *out, const sec_adapter_request *request, char *warnings) {
    adapter *writer = calloc(1, sizeof *writer);
    if (!writer) return SEC_FAIL("out of memory");
    writer->out = out;
    writer->request = request;

    const int status = write_adapter(writer);
    memcpy(warnings, writer->signature.warnings, SEC_WARNINGS_SIZE);

    sec_pool_free(&writer->identifiers.pool);
    free(writer);
    return status;
}
