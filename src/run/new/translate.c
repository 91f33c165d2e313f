/* Rewrites the code of a reference, token by token. */
#include "run/new/translate.h"

#include "core/status.h"
#include "run/new/tokens.h"

enum { LINE_WIDTH = 120 };

typedef struct {
    FILE *out;
    const char *code;            /* all of it, for looking back from a token */
    const sec_signature *gpu_op; /* the op's signature when translating to CUDA; NULL for C */
} translation;

/* What stands on a GPU for the parts of <secant/kernel.h> that work only on the host. */
static const struct {
    const char *on_host;
    const char *on_gpu;
} gpu_names[] = {
    {"secant_call", "gpu_call"},
    {"secant_tensor", "gpu_tensor"},
    {"secant_count", "gpu_count"},
};

static void write_range(const translation *job, const char *first, const char *end);

/* Returns the parenthesis that closes the one at `opening`. */
static const char *closing_parenthesis(const char *opening) {
    int depth = 0;
    const char *token = opening;
    for (; *token; token += sec_source_token_length(token)) {
        if (*token == '(') depth++;
        if (*token == ')') depth--;
        if (depth == 0) break;
    }
    return token;
}

/* Returns the comma or the parenthesis that ends the first argument after `opening`. */
static const char *end_of_first_argument(const char *opening) {
    const char *token = opening + 1;
    while (*token && *token != ',' && *token != ')') {
        if (*token == '(') token = closing_parenthesis(token);
        token += sec_source_token_length(token);
    }
    return token;
}

/* Whether `text` comes just before `token`. */
static bool follows(const translation *job, const char *token, const char *text) {
    const size_t length = strlen(text);
    return (size_t)(token - job->code) >= length && sec_source_starts(token - length, text);
}

/* Writes the call of may_round at `token` as its first argument, and returns what comes after the call. The parentheses
 * stay unless the call is a whole expression. */
static const char *write_unwrapped(const translation *job, const char *token) {
    const char *opening = token + sec_source_token_length(token);
    const char *after = closing_parenthesis(opening) + 1;

    const bool is_whole_value = *after == ';' && (follows(job, token, " = ") || follows(job, token, "return "));
    const bool is_whole_argument = *after == ')' && follows(job, token, "(");
    const bool keeps_parentheses = !is_whole_value && !is_whole_argument;

    if (keeps_parentheses) fputc('(', job->out);
    write_range(job, opening + 1, end_of_first_argument(opening));
    if (keeps_parentheses) fputc(')', job->out);
    return after;
}

/* Writes the call of secant_attr at `token` as an element of gpu_call's array, and returns what comes after the call.
 * A GPU cannot look an attribute up, since the names lie in host memory. */
static const char *write_gpu_attribute(const translation *job, const char *token) {
    const char *quoted = strchr(token, '"') + 1;
    char name[SEC_NAME_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(quoted, "\""), quoted);

    fprintf(job->out, "call->attribute[%d] /* %s */", sec_find_attribute(job->gpu_op, name), name);
    return closing_parenthesis(strchr(token, '(')) + 1;
}

/* Writes the "static" or "static inline" that starts a function, and returns what comes after it. Without "inline",
 * the compiler will tell the plug-in's author of a function that has gone out of use. */
static const char *write_function_start(const translation *job, const char *token) {
    const char *replaced = sec_source_starts(token, "static inline ") ? "static inline " : "static ";
    const char *declaration = token + strlen(replaced);

    const char *specifiers = job->gpu_op ? "static __host__ __device__" : "static";
    const bool fits_on_line = strlen(specifiers) + 1 + strcspn(declaration, "\n") <= LINE_WIDTH;
    fprintf(job->out, "%s%s", specifiers, fits_on_line ? " " : "\n");
    return declaration;
}

/* Returns the name that replaces `token` on a GPU, or NULL if it stays. */
static const char *gpu_name_of(const char *token) {
    for (int k = 0; k < SEC_COUNT(gpu_names); k++)
        if (sec_source_token_is(token, gpu_names[k].on_host)) return gpu_names[k].on_gpu;
    return NULL;
}

/* Writes the translation of what starts at `token`, and returns the next token. */
static const char *write_token(const translation *job, const char *token) {
    const bool starts_function = sec_source_starts(token, "static ") && follows(job, token, "\n");
    if (starts_function) return write_function_start(job, token);
    if (sec_source_starts(token, "may_round")) return write_unwrapped(job, token);
    if (job->gpu_op && sec_source_token_is(token, "secant_attr")) return write_gpu_attribute(job, token);

    const size_t length = sec_source_token_length(token);
    const char *gpu_name = job->gpu_op ? gpu_name_of(token) : NULL;
    if (gpu_name) {
        fputs(gpu_name, job->out);
    } else {
        fwrite(token, 1, length, job->out);
    }
    return token + length;
}

static void write_range(const translation *job, const char *first, const char *end) {
    const char *token = first;
    while (token < end) token = write_token(job, token);
}

void sec_translate_to_c(FILE *out, const char *code) {
    const translation job = {.out = out, .code = code};
    write_range(&job, code, code + strlen(code));
}

void sec_translate_to_cuda(FILE *out, const char *code, const sec_signature *signature) {
    const translation job = {.out = out, .code = code, .gpu_op = signature};
    write_range(&job, code, code + strlen(code));
}
