/* The table of the flags that `train` and `compare` share. */
#include "cli/training_flags.h"

const sec_option sec_training_options[] = {
    {
        .name = "resume",
        .value = "FILE",
        .help = "continue from this checkpoint; no other flag is needed",
        .kind = SEC_WORD,
        .offset = offsetof(sec_training_flags, resume),
    },
    {
        .name = "plugin",
        .value = "FILE",
        .help = "use the kernels of this plug-in in place of the built-in ones",
        .kind = SEC_REPEATS,
        .offset = offsetof(sec_training_flags, plugins),
    },
    {
        .name = "save",
        .value = "FILE",
        .help = "keep the tensors of a failing call in this file (secant-step-N-OP.h5)",
        .kind = SEC_WORD,
        .offset = offsetof(sec_training_flags, save),
    },
    {0},
};

void sec_complete_training_flags(sec_training_flags *training, const sec_invocation *invocation) {
    training->given = invocation->given;
    training->program = invocation->program;
    training->command = invocation->command_line;
    training->compiler_flags = invocation->compiler_flags;
}
