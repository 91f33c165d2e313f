#include "run/inspect/show.h"

#include "cli/command.h"

#define AT(field) .offset = offsetof(sec_show_settings, field)

static const sec_option flags[] = {{"all", NULL, "print every value, however many", SEC_SWITCH, AT(all)},
                                   {"csv", NULL, "print only the values, all of them, as CSV", SEC_SWITCH, AT(csv)},
                                   {0}};

/* Standard output is for the CSV alone. */
static void warn_aside(void *printer, const sec_result *result) {
    const char *warning = sec_result_text(result, "warning");
    (void)printer;
    if (warning) fprintf(stderr, "secant: warning: %s\n", warning);
}

static int run(sec_invocation *call) {
    sec_show_settings *s = call->settings;
    const char *const *words = call->operands.item;
    s->as_json = call->format == SEC_AS_JSON;
    FILE *out = sec_printer_body(&call->printer, s->csv);
    if (!out) return SEC_FAILED;
    if (s->csv && call->format == SEC_AS_TEXT) call->report.listener = warn_aside;
    int status = sec_run_show(s, words[0], call->operands.count > 1 ? words[1] : NULL,
                              call->operands.count > 2 ? words[2] : NULL, out, &call->report);
    fclose(out);
    return status;
}

const sec_command sec_show_command = {"show",
                                      "FILE [TENSOR [SLICE]]",
                                      "print a tensor's values, or a checkpoint's settings and loss",
                                      1,
                                      3,
                                      false,
                                      {{flags, 0}, {sec_read_flags, offsetof(sec_show_settings, read)}},
                                      sizeof(sec_show_settings),
                                      NULL,
                                      run};
