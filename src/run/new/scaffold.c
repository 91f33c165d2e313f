/* Puts a plug-in together. That for an op is cut from the source of the op's reference, so the two cannot drift apart.
 * It consists of a heading, a prologue from the templates, the reference's code, and a descriptor. */
#include "run/new/scaffold.h"

#include "core/pool.h"
#include "core/text.h"
#include "ops/op.h"
#include "run/new/excerpt.h"
#include "run/new/tokens.h"
#include "run/new/translate.h"

/* The widest that the signature gets in the heading's lines, which leaves them within 120 columns. */
enum { SIGNATURE_WIDTH = 110 };

static const struct {
    uint32_t flag;
    const char *name;
} flag_names[] = {
    {SECANT_ACCUMULATES, "SECANT_ACCUMULATES"},
    {SECANT_STRIDED, "SECANT_STRIDED"},
    {SECANT_UNALIGNED, "SECANT_UNALIGNED"},
    {SECANT_PROPAGATES_NAN, "SECANT_PROPAGATES_NAN"},
    {SECANT_NONDETERMINISTIC, "SECANT_NONDETERMINISTIC"},
    {SECANT_TF32, "SECANT_TF32"},
};

/* Writes the text of a template, with `value` in place of its `placeholder`. */
static void write_filled(FILE *out, const char *text, const char *placeholder, const char *value) {
    const char *found = strstr(text, placeholder);
    fprintf(out, "%.*s%s%s", (int)(found - text), text, value, found + strlen(placeholder));
}

/* Writes a signature as indented lines of a comment, broken at spaces. */
static void write_signature(FILE *out, const char *signature) {
    const char *rest = signature;
    while (strlen(rest) > SIGNATURE_WIDTH) {
        const char *space = memrchr(rest, ' ', SIGNATURE_WIDTH);
        if (!space) break;

        fprintf(out, " *     %.*s\n", (int)(space - rest), rest);
        rest = space + 1;
    }
    fprintf(out, " *     %s\n", rest);
}

/* Writes what the plug-in is, and then the first comment of the reference's source, which has the op's equations. */
static void write_heading(FILE *out, const secant_kernel *op, const char *source) {
    fprintf(out,
            "/* A kernel for the built-in op %s. `secant check` holds it to that op's reference and signature:\n *\n",
            op->name);
    write_signature(out, op->signature);
    fputs(" *\n * secant-kernel(3) describes the interface. */\n", out);

    if (sec_source_starts(source, "/*")) fprintf(out, "\n%.*s\n", (int)sec_source_token_length(source), source);
}

/* Writes the prologue for CUDA, with the lengths of gpu_call's arrays filled in. C++ has no empty arrays. */
static void write_cuda_prologue(FILE *out, const char *prologue, const sec_signature *signature) {
    char lengths[128];
    SEC_PRINT(lengths, "MAX_INPUTS = %d, MAX_OUTPUTS = %d, MAX_ATTRIBUTES = %d", signature->inputs, signature->outputs,
              SEC_MAX(signature->attributes, 1));
    write_filled(out, prologue, "ARRAY_LENGTHS", lengths);
}

static void write_flags(FILE *out, uint32_t flags) {
    const char *separator = "    .flags = ";
    for (int k = 0; k < SEC_COUNT(flag_names); k++) {
        if (!(flags & flag_names[k].flag)) continue;

        fprintf(out, "%s%s", separator, flag_names[k].name);
        separator = " | ";
    }
    fputs(",\n", out);
}

/* Writes the descriptor, with its fields in the order that C++ demands. Every reference calls its functions forward,
 * backward and workspace_size. */
static void write_descriptor(FILE *out, const char *name, const secant_kernel *op, bool cuda) {
    fputs("\nSECANT_KERNELS({\n", out);
    fprintf(out, "    .name = \"%s\",\n", name);
    fprintf(out, "    .op = \"%s\",\n", op->name);
    fputs("    .dtype = SECANT_F32,\n", out);
    fprintf(out, "    .forward = %s,\n", cuda ? "launch<forward>" : "forward");
    if (op->backward) fprintf(out, "    .backward = %s,\n", cuda ? "launch<backward>" : "backward");
    if (op->flags) write_flags(out, op->flags);
    if (cuda) fputs("    .device = \"cuda\",\n", out);
    fputs("    .attributes = \"*\", /* serves every value of any attribute that the op has */\n", out);
    if (op->workspace) fprintf(out, "    .workspace = %s,\n", cuda ? "on_host<workspace_size>" : "workspace_size");
    fputs("})\n", out);
}

static int write_from_reference(FILE *out, const char *name, const secant_kernel *op, bool cuda, sec_pool *pool) {
    const char *path = sec_pool_print(pool, "ops/reference/%s.c", op->name);
    sec_signature *signature = SEC_NEW(pool, sec_signature, 1);
    if (pool->failed) return SEC_FAILED;
    SEC_TRY(sec_kernel_signature(op, signature));

    const char *code;
    SEC_TRY(sec_excerpt(path, "", pool, &code));

    const char *prologue;
    const char *prologue_path = cuda ? "run/new/templates/prologue.cu" : "run/new/templates/prologue.c";
    SEC_TRY(sec_excerpt(prologue_path, code, pool, &prologue));

    write_heading(out, op, sec_embedded_source(path));
    if (cuda) {
        write_cuda_prologue(out, prologue, signature);
        sec_translate_to_cuda(out, code, signature);
    } else {
        fputs(prologue, out);
        sec_translate_to_c(out, code);
    }
    write_descriptor(out, name, op, cuda);
    return 0;
}

int sec_scaffold(FILE *out, const char *name, const char *op_name, bool cuda) {
    if (!op_name) {
        const char *example = sec_embedded_source(cuda ? "run/new/templates/plugin.cu" : "run/new/templates/plugin.c");
        write_filled(out, example, "NAME", name);
        return 0;
    }

    const secant_kernel *op = sec_op_named(op_name, SECANT_F64);
    if (!op) return sec_no_such_op(op_name);

    const char *layer_op = sec_op_traits_of(op_name).fuses;
    if (layer_op) return SEC_FAIL("%s is a fused op with no code of its own; start from %s", op_name, layer_op);

    sec_pool pool = {0};
    const int status = write_from_reference(out, name, op, cuda, &pool);
    sec_pool_free(&pool);
    return status;
}
