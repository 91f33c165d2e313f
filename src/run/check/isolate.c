/* Sends requests to the worker, and explains why one was not answered. */
#include "run/check/isolate.h"

#include "core/text.h"
#include "run/check/serve.h"

#include <math.h>
#include <signal.h>

/* The time that one call may take without --timeout. A plug-in gets more for a large case: SECONDS_PER_UNIT_OF_WORK
 * times the product of the dimensions, up to a limit. Secant's own kernels are trusted to end. */
static const double PLUGIN_TIMEOUT_SECONDS = 10;
static const double SECONDS_PER_UNIT_OF_WORK = 1e-8;
static const double MAX_EXTRA_SECONDS = 600;
static const double BUILT_IN_TIMEOUT_SECONDS = 600;

/* After a hang, the smaller cases that shrinking tries may hang too, so each gets only this long. */
static const double TIMEOUT_AFTER_HANG_SECONDS = 1;

/* What a message blames for a crash or a hang in each phase. */
static const char *const phase_subjects[] = {
    [SEC_IN_CHECKER] = "the worker", [SEC_IN_LOADING] = "loading it", [SEC_IN_PREPARE] = "prepare",
    [SEC_IN_FORWARD] = "forward",    [SEC_IN_BACKWARD] = "backward",  [SEC_IN_REFERENCE] = "the reference",
    [SEC_IN_DESTROY] = "destroy",
};

static double default_timeout(const sec_isolate *isolate) {
    if (isolate->target.kind != SEC_TARGET_PLUGIN) return BUILT_IN_TIMEOUT_SECONDS;

    const sec_mailbox *mailbox = isolate->mailbox;
    double work = 1;
    if (mailbox->request == SEC_REQUEST_CASE)
        for (int d = 0; d < isolate->subject.signature.dims; d++) work *= (double)mailbox->test_case.dim[d];

    return PLUGIN_TIMEOUT_SECONDS + fmin(work * SECONDS_PER_UNIT_OF_WORK, MAX_EXTRA_SECONDS);
}

/* Returns the seconds that one call may take in the current request. */
static double call_timeout(const sec_isolate *isolate) {
    const double seconds = isolate->timeout > 0 ? isolate->timeout : default_timeout(isolate);
    return isolate->has_hung ? fmin(seconds, TIMEOUT_AFTER_HANG_SECONDS) : seconds;
}

/* Returns the phase in which the worker stopped. A kernel may have overwritten it with anything. */
static sec_phase last_phase(const sec_mailbox *mailbox) {
    const int phase = mailbox->monitor.phase;
    return phase >= 0 && phase < SEC_COUNT(phase_subjects) ? (sec_phase)phase : SEC_IN_CHECKER;
}

static void record_hang(sec_finding *finding, sec_phase phase, double timeout) {
    sec_found(finding, SEC_TIMEOUT, SEC_NO_TENSOR, false, "%s did not return within %.3g s", phase_subjects[phase],
              timeout);
    SEC_PRINT(finding->why, "an endless loop or a deadlock; if it is only slow, raise --timeout");
}

static void record_crash(sec_finding *finding, sec_phase phase, sec_turn turn) {
    if (turn.how == SEC_EXITED) {
        sec_found(finding, SEC_CRASH, SEC_NO_TENSOR, false, "%s ended the process with exit status %d",
                  phase_subjects[phase], turn.code);
    } else {
        sec_found(finding, SEC_CRASH, SEC_NO_TENSOR, false, "%s crashed with signal %d (%s)", phase_subjects[phase],
                  turn.code, strsignal(turn.code));
    }

    if (phase == SEC_IN_CHECKER) {
        SEC_PRINT(finding->why, "no call was running, so the kernel likely damaged memory before");
    } else {
        SEC_PRINT(finding->why, "add --no-isolate to the replay to run it under a debugger");
    }
}

/* Explains a turn that the worker did not answer. If the kernel is to blame, returns SEC_FOUND and leaves a finding in
 * the mailbox. Otherwise fails with a message. */
static int explain_silence(sec_isolate *isolate, sec_turn turn, double timeout) {
    sec_mailbox *mailbox = isolate->mailbox;
    const sec_phase phase = last_phase(mailbox);
    if (turn.how == SEC_SIGNALLED && turn.code == SIGKILL)
        return SEC_FAIL("the worker was killed, most likely because the shape is too large for memory");

    const bool calls_no_kernel = mailbox->request == SEC_REQUEST_LOAD || mailbox->target.kind == SEC_TARGET_OP;
    if (phase == SEC_IN_CHECKER && calls_no_kernel)
        return SEC_FAIL("the worker crashed while it read the file, which is likely damaged");

    if (mailbox->is_crash_explained) return SEC_FOUND;

    if (turn.how == SEC_HUNG) {
        isolate->has_hung = true;
        record_hang(&mailbox->case_result.finding, phase, timeout);
    } else {
        record_crash(&mailbox->case_result.finding, phase, turn);
    }
    return SEC_FOUND;
}

/* Has the worker answer a request. Returns the status of the answer, or that of explain_silence. */
static int send_request(sec_isolate *isolate, sec_request request) {
    sec_mailbox *mailbox = isolate->mailbox;
    sec_monitor *monitor = &mailbox->monitor;
    mailbox->request = request;
    mailbox->target = isolate->target;
    mailbox->is_crash_explained = false;
    monitor->phase = SEC_IN_CHECKER;

    if (isolate->in_process) {
        sec_serve_request(mailbox);
    } else {
        /* SEC_IN_CHECKER is 0, so the timeout only runs while the target's code does. */
        const double timeout = call_timeout(isolate);
        sec_turn turn = {.how = SEC_ANSWERED};
        SEC_TRY(
            sec_worker_ask(&isolate->worker, SEC_WORKER_ARGUMENT, &monitor->calls, &monitor->phase, timeout, &turn));
        if (turn.how != SEC_ANSWERED) return explain_silence(isolate, turn, timeout);
    }

    if (mailbox->status) return SEC_STATUS(mailbox->status, "%.*s", SEC_MESSAGE_SIZE - 1, mailbox->message);
    return 0;
}

int sec_isolate_load(sec_isolate *isolate, const sec_target *target) {
    isolate->info = (sec_kernel_info){.exists = false};
    if (!isolate->mailbox) {
        SEC_TRY(sec_worker_open(&isolate->worker, sizeof(sec_mailbox)));
        isolate->mailbox = isolate->worker.shared;
    }

    sec_mailbox *mailbox = isolate->mailbox;
    isolate->target = *target;
    isolate->has_hung = false;
    mailbox->info = isolate->info; /* so that a worker which crashes does not leave the previous kernel's */
    const int status = send_request(isolate, SEC_REQUEST_LOAD);

    isolate->info = mailbox->info;
    isolate->constraints = mailbox->constraints;
    isolate->subject = mailbox->subject;
    isolate->subject.kernel.limits = isolate->info.limits; /* the one text of the descriptor that this process reads */

    if (status == SEC_FOUND) return SEC_STATUS(SEC_FOUND, "%s", mailbox->case_result.finding.what);
    return status;
}

void sec_isolate_run(void *context, const sec_case *test_case, sec_case_result *result) {
    sec_isolate *isolate = context;
    isolate->mailbox->test_case = *test_case;
    const int status = send_request(isolate, SEC_REQUEST_CASE);
    *result = isolate->mailbox->case_result;

    if (status == SEC_FOUND) {
        result->verdict = SEC_FINDING;
    } else if (status) {
        result->verdict = SEC_ERROR;
        sec_found(&result->finding, SEC_UNKNOWN, SEC_NO_TENSOR, false, "%s", sec_message());
    } else if (result->verdict == SEC_FINDING && result->finding.diagnosis == SEC_CRASH) {
        /* The worker outlived the crash, so it was on a GPU, which that process cannot use again. */
        sec_isolate_restart(isolate);
    }
}

void sec_isolate_restart(sec_isolate *isolate) {
    sec_worker_stop(&isolate->worker);
}

void sec_isolate_close(sec_isolate *isolate) {
    if (isolate->in_process) sec_serve_unload();
    sec_worker_close(&isolate->worker);
}
