#include "run/check/check.h"

#include "cli/command.h"
#include "ops/op.h"

#include <limits.h>

typedef struct {
    sec_check_settings job;
    bool list;
} settings;

#define AT(field) .offset = offsetof(settings, field)

static const sec_option flags[] = {
    {"device", "D", "check only on this device", SEC_WORD, AT(job.device)},
    {"dtype", "T", "check only this dtype: f64, f32, f16 or bf16", SEC_DTYPE, AT(job.dtype)},
    {"kernel", "NAME", "check only the kernels of this name", SEC_WORD, AT(job.kernel)},
    {"shape", "n=3,d=513", "fix these dimensions, and sweep the rest", SEC_REPEATS, AT(job.shape)},
    {"attr", "eps=1e-6", "fix these attributes", SEC_REPEATS, AT(job.attributes)},
    {"values", "KIND", "use only these values", SEC_CHOICE, AT(job.values), .choices = sec_value_names},
    {"layout", "KIND", "use only this layout", SEC_CHOICE, AT(job.layout), .choices = sec_layout_names},
    {"seed", "N", "the seed of the values", SEC_WHOLE, AT(job.seed), 0, 0x1p62},
    {"thorough", NULL, "more shapes and seeds, and small Jacobians element by element", SEC_SWITCH, AT(job.thorough)},
    {"timeout", "SECONDS", "the longest that one call may take (10, and more for a large shape)", SEC_NUMBER,
     AT(job.timeout), 0.01, 1e6},
    {"threads", "N", "threads of a CPU device (all cores)", SEC_WHOLE, AT(job.threads), 1, 256},
    {"op", "OP", "judge the tensors in TARGET, which another program saved", SEC_WORD, AT(job.op)},
    {"inputs", "FILE", "use the values in this file", SEC_WORD, AT(job.inputs)},
    {"group", "PATH", "the group in that file that holds them", SEC_WORD, AT(job.group)},
    {"write-inputs", "FILE", "write test inputs to this file, and check nothing", SEC_WORD, AT(job.write_inputs)},
    {"save", "FILE", "keep the tensors of a failure in this file", SEC_WORD, AT(job.save)},
    {"bench", NULL, "time a kernel that has passed, beside the built-in one", SEC_SWITCH, AT(job.bench)},
    {"no-isolate", NULL, "run kernels in this process, for a debugger", SEC_SWITCH, AT(job.no_isolate)},
    {"list", NULL, "list the built-in ops and their signatures", SEC_SWITCH, AT(list)},
    {0}};

static void defaults(void *s) { *(settings *)s = (settings){.job = {.seed = 1, .values = -1, .layout = -1}}; }

static void list_ops(sec_report *report) {
    static const char *const columns[] = {"signature", NULL};
    const secant_kernel *op;
    report->columns = columns;
    report->judges_nothing = true;
    for (int k = 0; (op = sec_op_at(k, SECANT_F64)); k++) {
        sec_result *result = sec_result_begin(report, op->name);
        sec_put_text(result, "signature", "%s", op->signature);
        sec_result_add(report, result, SEC_PASS);
    }
}

static int run(sec_invocation *call) {
    settings *s = call->settings;
    if (s->list) return list_ops(&call->report), 0;
    s->job.program = call->program;
    s->job.compiler_flags = call->passed;
    return sec_run_check(&s->job, &call->operands, &call->report);
}

const sec_command sec_check_command = {"check",
                                       "[OP | PLUG-IN | CHECKPOINT]... [-- COMPILER-FLAGS]",
                                       "judge kernels, or the model of a checkpoint",
                                       0,
                                       INT_MAX,
                                       true,
                                       {{flags, 0}},
                                       sizeof(settings),
                                       defaults,
                                       run};
