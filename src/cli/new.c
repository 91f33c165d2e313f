#include "cli/command.h"
#include "core/text.h"
#include "run/new/scaffold.h"
#include "store/replace.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const char *op;
    bool cuda;
} settings;

static const sec_option flags[] = {
    {"op", "OP", "start from this built-in op, and be held to its reference", SEC_WORD,
     .offset = offsetof(settings, op)},
    {"cuda", NULL, "write NAME.cu, for a GPU", SEC_SWITCH, .offset = offsetof(settings, cuda)},
    {0}};

static int write_plugin(const settings *s, const char *name, const char *path) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    int status = out ? sec_scaffold(out, name, s->op, s->cuda) : SEC_FAIL("out of memory");
    if (out && fclose(out)) status = SEC_FAIL("out of memory");
    if (!status) status = sec_replace_file(path, text, size);
    free(text);
    return status;
}

static int run(sec_invocation *call) {
    settings *s = call->settings;
    const char *given = call->operands.item[0], *slash = strrchr(given, '/'), *base = slash ? slash + 1 : given,
               *dot = strrchr(base, '.');
    const bool has_suffix = dot && (strcmp(dot, ".c") == 0 || strcmp(dot, ".cu") == 0);
    const int length = (int)(has_suffix ? dot - base : (ptrdiff_t)strlen(base));
    char path[PATH_MAX], name[256], next[2 * PATH_MAX] = "";
    s->cuda |= has_suffix && dot[2] == 'u';
    SEC_PRINT(path, "%s%.*s.%s", *given == '-' ? "./" : "", (int)(base - given) + length, given, s->cuda ? "cu" : "c");
    SEC_PRINT(name, "%.*s", length, base);
    for (char *c = name; *c; c++) *c = isalnum((unsigned char)*c) || *c == '-' ? *c : '_';
    if (!length) return SEC_FAIL("new needs a NAME, such as my_kernel");
    if (access(path, F_OK) == 0) return SEC_FAIL("%s is there already, and is left as it is", path);
    SEC_TRY(write_plugin(s, name, path));
    const char *words[] = {call->program, "check", path};
    for (int k = 0; k < SEC_COUNT(words); k++) sec_append_word(next, sizeof next, words[k]);
    sec_put_text(&call->report.top, "summary", "wrote %s; check it with: %s", path, next);
    call->report.brief = true;
    sec_result_add(&call->report, sec_result_begin(&call->report, path), SEC_PASS);
    return 0;
}

const sec_command sec_new_command = {
    "new", "NAME", "write a working plug-in to start from", 1, 1, false, {{flags, 0}}, sizeof(settings), NULL, run};
