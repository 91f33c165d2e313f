/* secant new: writes a plug-in to start from. */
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
} new_settings;

/* The plug-in that is to be written. */
typedef struct {
    char path[PATH_MAX];
    char kernel_name[NAME_MAX + 1];
    bool cuda;
} plugin_file;

static const sec_option flags[] = {
    {
        .name = "op",
        .value = "OP",
        .help = "start from this built-in op, and be held to its reference",
        .kind = SEC_WORD,
        .offset = offsetof(new_settings, op),
    },
    {
        .name = "cuda",
        .help = "write NAME.cu, for a GPU",
        .kind = SEC_SWITCH,
        .offset = offsetof(new_settings, cuda),
    },
    {0},
};

/* Names the file and its kernel after the operand, which may have a folder and a suffix. The suffix .cu is as good as
 * --cuda. */
static int name_plugin(plugin_file *plugin, const char *operand, bool cuda) {
    const char *slash = strrchr(operand, '/');
    const char *stem = slash ? slash + 1 : operand;
    const char *dot = strrchr(stem, '.');
    const bool has_c_suffix = dot && strcmp(dot, ".c") == 0;
    const bool has_cuda_suffix = dot && strcmp(dot, ".cu") == 0;
    const char *stem_end = has_c_suffix || has_cuda_suffix ? dot : stem + strlen(stem);
    if (stem_end == stem) return SEC_FAIL("new needs a NAME, such as my_kernel");

    plugin->cuda = cuda || has_cuda_suffix;

    /* The path goes into a suggested command, where one that starts with a hyphen would be taken for a flag. */
    const char *prefix = operand[0] == '-' ? "./" : "";
    SEC_PRINT(plugin->path, "%s%.*s.%s", prefix, (int)(stem_end - operand), operand, plugin->cuda ? "cu" : "c");

    /* The kernel's name goes into a C string. */
    SEC_PRINT(plugin->kernel_name, "%.*s", (int)(stem_end - stem), stem);
    for (char *c = plugin->kernel_name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '-') *c = '_';
    return 0;
}

/* Writes the plug-in into memory first, so that a failure leaves no file. */
static int write_plugin(const plugin_file *plugin, const char *op) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) return SEC_FAIL("out of memory");

    int status = sec_scaffold(stream, plugin->kernel_name, op, plugin->cuda);
    if (fclose(stream) != 0) status = SEC_FAIL("out of memory");
    if (status == 0) status = sec_replace_file(plugin->path, text, size);

    free(text);
    return status;
}

/* Reports the file, with the command that checks it. */
static void report_written(sec_report *report, const char *program, const char *path) {
    char command[2 * PATH_MAX] = "";
    sec_append_word(command, sizeof command, program);
    sec_append_word(command, sizeof command, "check");
    sec_append_word(command, sizeof command, path);

    sec_put_text(&report->top, "summary", "wrote %s; check it with: %s", path, command);
    report->brief = true;
    sec_result_add(report, sec_result_begin(report, path), SEC_PASS);
}

static int run(sec_invocation *invocation) {
    const new_settings *settings = invocation->settings;

    plugin_file plugin;
    SEC_TRY(name_plugin(&plugin, invocation->operands.item[0], settings->cuda));
    if (access(plugin.path, F_OK) == 0) return SEC_FAIL("%s is there already, and is left as it is", plugin.path);

    SEC_TRY(write_plugin(&plugin, settings->op));
    report_written(&invocation->report, invocation->program, plugin.path);
    return 0;
}

const sec_command sec_new_command = {
    .name = "new",
    .operands = "NAME",
    .summary = "write a working plug-in to start from",
    .min_operands = 1,
    .max_operands = 1,
    .flags = {{.rows = flags}},
    .settings_size = sizeof(new_settings),
    .run = run,
};
