/* The command `secant import`. */
#include "run/import/import.h"

#include "cli/command.h"

#define SETTING(field) offsetof(sec_import_settings, field)

static const sec_option OPTIONS[] = {
    {.name = "out", .value = "FILE", .help = "the file to write", .kind = SEC_WORD, .offset = SETTING(out)},
    {0},
};

static int run_import(sec_invocation *invocation) {
    return sec_run_import(invocation->settings, invocation->operands.item[0], &invocation->report);
}

const sec_command sec_import_command = {
    .name = "import",
    .operands = "FILE --out FILE",
    .summary = "take the LSTM layers of a Keras or PyTorch file into our layout",
    .min_operands = 1,
    .max_operands = 1,
    .file_operands = 1,
    .flags = {{.rows = OPTIONS}, {.rows = sec_read_flags, .offset = SETTING(read)}},
    .settings_size = sizeof(sec_import_settings),
    .run = run_import,
};
