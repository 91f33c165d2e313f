/* secant new: writes a plug-in to start from. */
#include "cli/command.h"
#include "core/text.h"
#include "ops/spec.h"
#include "run/new/adapter.h"
#include "run/new/scaffold.h"
#include "store/replace.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const char *op;
    const char *signature;
    secant_dtype dtype;
    bool cuda;
} new_settings;

/* The plug-in that is to be written. */
typedef struct {
    char path[PATH_MAX];
    char kernel_name[NAME_MAX + 1];
    bool cuda;
    char warnings[SEC_WARNINGS_SIZE];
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
        .name = "signature",
        .value = "TEXT",
        .help = "write an adapter for an op of your own, such as \"x[n,d], w[d] -> y[n,d]\"",
        .kind = SEC_WORD,
        .offset = offsetof(new_settings, signature),
    },
    {
        .name = "dtype",
        .value = "T",
        .help = "the dtype of that adapter: f64, f32, f16 or bf16 (f32)",
        .kind = SEC_DTYPE,
        .offset = offsetof(new_settings, dtype),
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

static int write_source(FILE *stream, plugin_file *plugin, const new_settings *settings) {
    if (!settings->signature) return sec_scaffold(stream, plugin->kernel_name, settings->op, plugin->cuda);

    const sec_adapter_request request = {
        .name = plugin->kernel_name,
        .signature = settings->signature,
        .dtype = settings->dtype ? settings->dtype : SECANT_F32,
        .cuda = plugin->cuda,
    };
    return sec_write_adapter(stream, &request, plugin->warnings);
}

/* Writes the plug-in into memory first, so that a failure leaves no file. */
static int write_plugin(plugin_file *plugin, const new_settings *settings) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) return SEC_FAIL("out of memory");

    int status = write_source(stream, plugin, settings);
    if (fclose(stream) != 0) status = SEC_FAIL("out of memory");
    if (status == 0) status = sec_replace_file(plugin->path, text, size);

    free(text);
    return status;
}

/* Reports the file, with the command that checks it. */
static void report_written(sec_invocation *invocation, const plugin_file *plugin) {
    const new_settings *settings = invocation->settings;
    sec_report *report = &invocation->report;

    char command[2 * PATH_MAX] = "";
    sec_append_word(command, sizeof command, invocation->program);
    sec_append_word(command, sizeof command, "check");
    sec_append_word(command, sizeof command, plugin->path);
    sec_put_text(&report->top, "summary", "wrote %s; %scheck it with: %s", plugin->path,
                 settings->signature ? "fill in its functions, and " : "", command);
    report->brief = true;

    sec_result *result = sec_result_begin(report, plugin->path);
    if (*plugin->warnings) sec_put_text(result, "warning", "%s", plugin->warnings);
    sec_result_add(report, result, SEC_PASS);
}

static int run(sec_invocation *invocation) {
    const new_settings *settings = invocation->settings;
    if (settings->op && settings->signature) return SEC_FAIL("give --op or --signature, and not both");
    if (settings->dtype && !settings->signature) return SEC_FAIL("--dtype goes with --signature");

    plugin_file plugin = {0};
    SEC_TRY(name_plugin(&plugin, invocation->operands.item[0], settings->cuda));
    if (access(plugin.path, F_OK) == 0) return SEC_FAIL("%s is there already, and is left as it is", plugin.path);

    SEC_TRY(write_plugin(&plugin, settings));
    report_written(invocation, &plugin);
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
