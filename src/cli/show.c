/* The command `secant show`. */
#include "run/inspect/show.h"

#include "cli/command.h"

#define SETTING(field) offsetof(sec_show_settings, field)

static const sec_option OPTIONS[] = {
    {.name = "all", .help = "print every value, however many", .kind = SEC_SWITCH, .offset = SETTING(all)},
    {.name = "csv", .help = "print only the values, all of them, as CSV", .kind = SEC_SWITCH, .offset = SETTING(csv)},
    {0},
};

/* Prints a result's warning to standard error, for when standard output is for the CSV alone. */
static void print_warning_to_stderr(void *context, const sec_result *result) {
    (void)context;
    const char *warning = sec_result_text(result, "warning");
    if (warning) fprintf(stderr, "secant: warning: %s\n", warning);
}

static int run_show(sec_invocation *invocation) {
    sec_show_settings *settings = invocation->settings;
    settings->as_json = invocation->format == SEC_AS_JSON;

    const sec_words *operands = &invocation->operands;
    const char *path = operands->item[0];
    const char *tensor_name = operands->count > 1 ? operands->item[1] : NULL;
    const char *slice = operands->count > 2 ? operands->item[2] : NULL;

    FILE *out = sec_printer_body(&invocation->printer, settings->csv);
    if (!out) return SEC_FAILED;
    if (settings->csv && invocation->format == SEC_AS_TEXT) invocation->report.listener = print_warning_to_stderr;

    const int status = sec_run_show(settings, path, tensor_name, slice, out, &invocation->report);
    fclose(out);
    return status;
}

const sec_command sec_show_command = {
    .name = "show",
    .operands = "FILE [TENSOR [SLICE]]",
    .summary = "print a tensor's values, or a checkpoint's settings and loss",
    .min_operands = 1,
    .max_operands = 3,
    .file_operands = 1,
    .flags = {{.rows = OPTIONS}, {.rows = sec_read_flags, .offset = SETTING(read)}},
    .settings_size = sizeof(sec_show_settings),
    .run = run_show,
};
