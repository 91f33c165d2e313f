#include "verify/diagnose/recurrence.h"

#include "ops/op.h"

#include <strings.h>

int sec_time_dim(const sec_signature *signature) {
    static const char *const names[] = {"t", "time", "steps", "seq", "seq_len", "seqlen"};
    for (int d = 0; d < signature->dims; d++)
        for (int n = 0; n < SEC_COUNT(names); n++)
            if (strcasecmp(signature->dim[d].name, names[n]) == 0) return d;
    return SEC_NO_TIME_DIM;
}

static bool has_any_output_moved(const sec_probe *probe, sec_places places) {
    SEC_EACH (output, probe->run->out)
        for (int64_t i = 0; i < output->count; i++)
            if (sec_is_at_places(output, places, i) && sec_probe_output_moved(probe, output, i)) return true;
    return false;
}

sec_recurrence sec_test_recurrence(sec_probe *probe) {
    const sec_subject *subject = probe->run->subject;
    const int time = sec_time_dim(&subject->signature);
    if (time == SEC_NO_TIME_DIM) return SEC_NOT_RECURRENT;
    if (sec_op_traits_of(subject->kernel.op).is_recurrent) return SEC_RECURRENT;

    const int64_t steps = probe->run->test_case->dim[time];
    const sec_places earlier = {.dim = time, .first = 0, .end = steps / 2};
    const sec_places later = {.dim = time, .first = steps / 2, .end = steps};
    if (steps < 2 || !sec_probe_move_inputs(probe, NULL, &earlier)) return SEC_RECURRENCE_UNTESTED;
    const bool flows_forward = has_any_output_moved(probe, later);

    if (!sec_probe_move_inputs(probe, NULL, &later)) return SEC_RECURRENCE_UNTESTED;
    const bool flows_backward = has_any_output_moved(probe, earlier);
    return flows_forward != flows_backward ? SEC_RECURRENT : SEC_NOT_RECURRENT;
}
