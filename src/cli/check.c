/* secant check: checks kernels, or lists the built-in ops. */
#include "run/check/check.h"

#include "cli/command.h"
#include "cli/progress.h"
#include "ops/op.h"
#include "verify/case/test_case.h"

#include <limits.h>

typedef struct {
    sec_check_settings check;
    bool list;
} check_flags;

static const sec_option flags[] = {
    {
        .name = "device",
        .value = "D",
        .help = "check only on this device",
        .kind = SEC_WORD,
        .offset = offsetof(check_flags, check.device),
    },
    {
        .name = "dtype",
        .value = "T",
        .help = "check only this dtype: f64, f32, f16 or bf16",
        .kind = SEC_DTYPE,
        .offset = offsetof(check_flags, check.dtype),
    },
    {
        .name = "kernel",
        .value = "NAME",
        .help = "check only the kernels of this name",
        .kind = SEC_WORD,
        .offset = offsetof(check_flags, check.kernel),
    },
    {
        .name = "shape",
        .value = "n=3,d=513",
        .help = "fix these dimensions, and sweep the rest",
        .kind = SEC_REPEATS,
        .offset = offsetof(check_flags, check.shape),
    },
    {
        .name = "attr",
        .value = "eps=1e-6",
        .help = "fix these attributes",
        .kind = SEC_REPEATS,
        .offset = offsetof(check_flags, check.attributes),
    },
    {
        .name = "values",
        .value = "KINDS",
        .help = "use only a list of these kinds of values, or with -KIND all but those",
        .kind = SEC_WORD,
        .offset = offsetof(check_flags, check.values),
        .choices = sec_value_names,
    },
    {
        .name = "layout",
        .value = "KIND",
        .help = "use only this memory layout",
        .kind = SEC_CHOICE,
        .offset = offsetof(check_flags, check.layout),
        .choices = sec_layout_names,
    },
    {
        .name = "seed",
        .value = "N",
        .help = "the seed of the input values",
        .kind = SEC_WHOLE,
        .offset = offsetof(check_flags, check.seed),
        .min = 0,
        .max = 0x1p62,
    },
    {
        .name = "thorough",
        .help = "try more shapes and seeds, and check small Jacobians element by element",
        .kind = SEC_SWITCH,
        .offset = offsetof(check_flags, check.thorough),
    },
    {
        .name = "quick",
        .help = "leave out the sizes of real models, and stop at a kernel's first fault",
        .kind = SEC_SWITCH,
        .offset = offsetof(check_flags, check.quick),
    },
    {
        .name = "budget",
        .value = "SECONDS",
        .help = "go on with further and larger cases until each kernel has had about so long",
        .kind = SEC_NUMBER,
        .offset = offsetof(check_flags, check.budget),
        .min = 0,
        .max = 1e7,
    },
    {
        .name = "precision",
        .value = "P",
        .help = "the narrowest arithmetic inside the kernel (tf32, f16, bf16, f8e4m3), or its relative accuracy (1e-6)",
        .kind = SEC_WORD,
        .offset = offsetof(check_flags, check.precision),
    },
    {
        .name = "timeout",
        .value = "SECONDS",
        .help = "the longest that one call may take (10, and more for a large shape)",
        .kind = SEC_NUMBER,
        .offset = offsetof(check_flags, check.timeout),
        .min = 0.01,
        .max = 1e6,
    },
    {
        .name = "threads",
        .value = "N",
        .help = "the threads of a CPU device (all cores)",
        .kind = SEC_WHOLE,
        .offset = offsetof(check_flags, check.threads),
        .min = 1,
        .max = 256,
    },
    {
        .name = "op",
        .value = "OP",
        .help = "check the results of this op, or of this plug-in's, that another program saved in a file",
        .kind = SEC_WORD,
        .offset = offsetof(check_flags, check.op),
    },
    {
        .name = "inputs",
        .value = "FILE",
        .help = "use the input values in this file",
        .kind = SEC_WORD,
        .offset = offsetof(check_flags, check.inputs),
    },
    {
        .name = "group",
        .value = "PATH",
        .help = "the group in that file that holds them",
        .kind = SEC_WORD,
        .offset = offsetof(check_flags, check.group),
    },
    {
        .name = "write-inputs",
        .value = "FILE",
        .help = "write test inputs to this file, and check nothing",
        .kind = SEC_WORD,
        .offset = offsetof(check_flags, check.write_inputs),
    },
    {
        .name = "save",
        .value = "FILE",
        .help = "keep the tensors of a failure in this file",
        .kind = SEC_WORD,
        .offset = offsetof(check_flags, check.save),
    },
    {
        .name = "bench",
        .help = "time each kernel that passes, and the built-in one for comparison",
        .kind = SEC_SWITCH,
        .offset = offsetof(check_flags, check.bench),
    },
    {
        .name = "no-isolate",
        .help = "run kernels in this process, for a debugger",
        .kind = SEC_SWITCH,
        .offset = offsetof(check_flags, check.no_isolate),
    },
    {
        .name = "list",
        .help = "list the built-in ops and their signatures",
        .kind = SEC_SWITCH,
        .offset = offsetof(check_flags, list),
    },
    {0},
};

static void set_defaults(void *settings) {
    check_flags *defaults = settings;
    defaults->check = (sec_check_settings){.seed = 1, .layout = SEC_NOT_CHOSEN};
}

static void list_ops(sec_report *report) {
    static const char *const columns[] = {"signature", NULL};
    report->columns = columns;
    report->judges_nothing = true;

    for (int k = 0;; k++) {
        const secant_kernel *op = sec_op_at(k, SECANT_F64);
        if (!op) break;

        sec_result *result = sec_result_begin(report, op->name);
        sec_put_text(result, "signature", "%s", op->signature);
        sec_result_add(report, result, SEC_PASS);
    }
}

static int run(sec_invocation *invocation) {
    check_flags *settings = invocation->settings;
    if (settings->list) {
        list_ops(&invocation->report);
        return 0;
    }

    settings->check.progress = sec_progress_is_on_terminal() ? sec_progress_show_passing : NULL;
    settings->check.program = invocation->program;
    settings->check.compiler_flags = invocation->compiler_flags;
    return sec_run_check(&settings->check, &invocation->operands, &invocation->report);
}

const sec_command sec_check_command = {
    .name = "check",
    .operands = "[OP | PLUG-IN | CHECKPOINT | TASK.py ANSWER.py]... [-- COMPILER-FLAGS]",
    .summary = "check kernels, or the model of a checkpoint",
    .max_operands = INT_MAX,
    .file_operands = INT_MAX,
    .takes_compiler_flags = true,
    .flags = {{.rows = flags}},
    .settings_size = sizeof(check_flags),
    .defaults = set_defaults,
    .run = run,
};
