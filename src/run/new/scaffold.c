/* A plug-in for an op is cut from the source of the op's reference, so the two cannot drift apart. That source is
 * read as paragraphs, each of which defines one thing; those that the op does not use are left out. */
#include "run/new/scaffold.h"

#include "core/pool.h"
#include "ops/op.h"
#include "run/common/embedded.h"

#include <ctype.h>

enum { MOST_PARAGRAPHS = 128 };

typedef struct {
    const char *text[MOST_PARAGRAPHS];
    bool is_used[MOST_PARAGRAPHS];
    int count;
} paragraphs;

static const char *source_of(const char *path) {
    const sec_embedded_file *file = sec_embedded;
    while (strcmp(file->path, path) != 0) file++;
    return (const char *)file->text;
}

static bool starts(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }
static bool is_name(char c) { return isalnum((unsigned char)c) || c == '_'; }

static const char *past_comment(const char *text) {
    return starts(text, "/*") && strstr(text, "*/\n") ? strstr(text, "*/\n") + 3 : text;
}

static void split(paragraphs *p, const char *source, sec_pool *pool) {
    for (const char *end; (end = strstr(source, "\n\n")) && p->count < MOST_PARAGRAPHS; source = end + 2) {
        const char *text = sec_pool_print(pool, "%.*s\n", (int)(end - source), source),
                   *code = text ? past_comment(text) : "";
        const bool defines = starts(code, "static ") || starts(code, "typedef struct") || starts(code, "enum ");
        if (defines && !strstr(code, "sec_blur")) p->text[p->count++] = text;
    }
}

/* Whether `user` names the function or type that a paragraph defines. An enum's members are always kept. */
static bool uses(const char *user, const char *paragraph) {
    const char *code = past_comment(paragraph), *end = starts(code, "typedef") ? strrchr(code, ';') : strchr(code, '(');
    if (starts(code, "enum ")) return true;
    const char *name = end;
    while (is_name(name[-1])) name--;
    const size_t length = (size_t)(end - name);
    for (const char *at = user = past_comment(user); (at = memmem(at, strlen(at), name, length)); at++)
        if (at > user && !is_name(at[-1]) && at[-1] != '.' && !is_name(at[length])) return true;
    return false;
}

static const char *closing(const char *open) {
    for (int depth = 0; (depth += (*open == '(') - (*open == ')')) > 0;) open++;
    return open;
}

/* about(x) is just x here. Its brackets stay only where they matter. */
static const char *print_unmarked(FILE *out, const char *at, const char **dropped) {
    const char *open = strchr(at, '('), *close = closing(open), *c = open + 1;
    while (c < close && *c != ' ') c = *c == '(' ? closing(c) + 1 : c + 1;
    if (c == close || (strchr(";,", close[1]) && strchr("=n", at[-2])) || (at[-1] == '(' && close[1] == ')'))
        *dropped = close;
    else
        fputc('(', out);
    return open + 1;
}

static void print_code(FILE *out, const char *text, const sec_signature *cuda) {
    static const char *const on_gpu[][2] = {{"static inline ", "static __host__ __device__ "},
                                            {"static ", "static __host__ __device__ "},
                                            {"secant_call", "gpu_call"},
                                            {"secant_tensor", "gpu_tensor"},
                                            {"secant_count", "count_of"}};
    const char *dropped = NULL;
    for (const char *at = text; *at;) {
        int k = cuda ? 0 : SEC_COUNT(on_gpu), a = 0;
        while (k < SEC_COUNT(on_gpu) && !starts(at, on_gpu[k][0])) k++;
        if (k < SEC_COUNT(on_gpu)) {
            fputs(on_gpu[k][1], out);
            at += strlen(on_gpu[k][0]);
        } else if (cuda && starts(at, "secant_attr(")) {
            while (!starts(strchr(at, '"') + 1, cuda->attribute[a].name)) a++;
            fprintf(out, "c->attribute[%d] /* %s */", a, cuda->attribute[a].name);
            at = strchr(at, ')') + 1;
        } else if (starts(at, "about(") || starts(at, "about_")) {
            at = print_unmarked(out, at, &dropped);
        } else if (at++ != dropped) {
            fputc(at[-1], out);
        }
    }
}

/* `fields` runs from ".forward = f" to the bracket that ends the op's definition. */
static void print_descriptor(FILE *out, const char *name, const char *op, const char *fields, bool cuda) {
    fprintf(out, "SECANT_KERNELS({.name = \"%s\",\n%16s.op = \"%s\",\n%16s.dtype = SECANT_F32", name, "", op, "");
    bool has_rest = false;
    for (const char *at = fields;; at++) {
        const bool is_end = !(at = strchr(at, '.')), is_size = !is_end && starts(at, ".workspace");
        if ((is_end || is_size) && !has_rest) {
            if (cuda) fprintf(out, ",\n%16s.device = \"cuda\"", "");
            fprintf(out, ",\n%16s.attributes = \"*\"", "");
            has_rest = true;
        }
        if (is_end) break;
        const char *function = strstr(at, "= ") + 2;
        const bool is_wrapped = cuda && !starts(at, ".flags");
        fprintf(out, ",\n%16s%.*s%s%.*s%s", "", (int)(function - at), at,
                !is_wrapped ? ""
                : is_size   ? "ask<"
                            : "launch<",
                (int)strcspn(function, ",)"), function, is_wrapped ? ">" : "");
    }
    fputs("})\n", out);
}

static int from_reference(FILE *out, const char *name, const secant_kernel *op, bool cuda, sec_pool *pool) {
    const char *mark = sec_pool_print(pool, "\nOP(%s,", op->name), *source = NULL;
    sec_signature *signature = SEC_NEW(pool, sec_signature, 1);
    paragraphs p = {0};
    if (pool->failed) return SEC_FAILED;
    SEC_TRY(sec_kernel_signature(op, signature));
    for (const sec_embedded_file *file = sec_embedded; !source || !strstr(source, mark); file++)
        source = (const char *)file->text;
    const char *first = strstr(strstr(source, mark), ".forward");
    const char *fields = sec_pool_print(pool, " %.*s", (int)(strchr(first, ')') + 1 - first), first);
    split(&p, source_of("ops/real.h"), pool);
    split(&p, source, pool);
    if (pool->failed) return SEC_FAILED;
    for (int k = p.count - 1; k >= 0; k--) {
        p.is_used[k] = uses(fields, p.text[k]);
        for (int later = k + 1; later < p.count; later++)
            p.is_used[k] |= p.is_used[later] && uses(p.text[later], p.text[k]);
    }
    fprintf(out, "// %s: %s\n%.*s", op->name, op->signature, (int)(past_comment(source) - source), source);
    fputs(cuda ? source_of("run/new/templates/call.cu")
               : "#include <secant/kernel.h>\n#include <stdbool.h>\n#include <tgmath.h>\n#undef I\n\ntypedef float "
                 "real;\n",
          out);
    for (int k = 0; k < p.count; k++)
        if (p.is_used[k]) fputc('\n', out), print_code(out, p.text[k], cuda ? signature : NULL);
    fputc('\n', out);
    print_descriptor(out, name, op->name, fields, cuda);
    return 0;
}

int sec_scaffold(FILE *out, const char *name, const char *op, bool cuda) {
    if (!op) {
        const char *text = source_of(cuda ? "run/new/templates/plugin.cu" : "run/new/templates/plugin.c"),
                   *mark = strstr(text, "NAME");
        fprintf(out, "%.*s%s%s", (int)(mark - text), text, name, mark + strlen("NAME"));
        return 0;
    }
    sec_pool pool = {0};
    const secant_kernel *reference = sec_op_named(op, SECANT_F64);
    if (sec_op_part(reference))
        return SEC_FAIL("%s is a fused op with no code of its own; start from %s", op, sec_op_part(reference));
    int status = reference ? from_reference(out, name, reference, cuda, &pool) : sec_no_such_op(op);
    sec_pool_free(&pool);
    return status;
}
