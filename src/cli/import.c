#include "run/import/import.h"

#include "cli/command.h"

static const sec_option flags[] = {
    {"out", "FILE", "the file to write", SEC_WORD, .offset = offsetof(sec_import_settings, out)}, {0}};

static int run(sec_invocation *call) { return sec_run_import(call->settings, call->operands.item[0], &call->report); }

const sec_command sec_import_command = {"import",
                                        "FILE --out FILE",
                                        "take the LSTM layers of a Keras or PyTorch file into our layout",
                                        1,
                                        1,
                                        false,
                                        {{flags, 0}, {sec_read_flags, offsetof(sec_import_settings, read)}},
                                        sizeof(sec_import_settings),
                                        NULL,
                                        run};
