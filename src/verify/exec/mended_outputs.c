#include "verify/exec/mended_outputs.h"

static int run_reference(void *context) {
    sec_output_mender *mender = context;
    const sec_case_run *run = mender->run;
    SEC_EACH (input, run->in) sec_tensor_get(&run->harness.launch.in[input->index], mender->values.in[input->index]);
    return sec_harness_run(&mender->reference, &mender->values, &mender->values);
}

static void overwrite_outputs(void *context) {
    const sec_output_mender *mender = context;
    SEC_EACH (output, mender->run->out)
        sec_harness_overwrite_out(&mender->run->harness, output->index, mender->values.out[output->index]);
}

bool sec_mends_outputs(const sec_case_run *run) {
    if (!sec_subject_has_reference(run->subject)) return false;

    SEC_EACH (output, run->out)
        if (run->test_case->excused.result[output->tensor]) return true;
    return false;
}

int sec_output_mender_open(sec_output_mender *mender, sec_case_run *run) {
    const sec_subject *subject = run->subject;
    if (!sec_mends_outputs(run)) return 0;

    mender->run = run;
    SEC_TRY(sec_allocate_arrays(&mender->values, run->in, &run->pool));
    SEC_TRY(sec_allocate_arrays(&mender->values, run->out, &run->pool));

    const secant_kernel *reference = subject->wide_reference ? subject->wide_reference : &subject->user_reference;
    SEC_TRY(sec_harness_open(&mender->reference, subject, reference, run->test_case, run->result));
    run->harness.hooks = (sec_forward_hooks){.before = run_reference, .after = overwrite_outputs, .context = mender};
    return 0;
}

void sec_output_mender_close(sec_output_mender *mender) {
    if (mender->run) mender->run->harness.hooks = (sec_forward_hooks){0};
    sec_harness_close(&mender->reference);
}
