/* Sends requests to the worker, and explains why one was not answered. */
#include "run/check/isolate.h"

#include "core/text.h"
#include "run/check/load_log.h"
#include "run/check/serve.h"
#include "verify/exec/emulation.h"

#include <math.h>
#include <signal.h>

/* The time that one call may take without --timeout. A plug-in gets more for a large case: SECONDS_PER_UNIT_OF_WORK
 * times sec_case_work, up to a limit. Secant's own kernels are trusted to end. */
static const double PLUGIN_TIMEOUT_SECONDS = 10;
static const double SECONDS_PER_UNIT_OF_WORK = 1e-7;
static const double MAX_EXTRA_SECONDS = 600;
static const double BUILT_IN_TIMEOUT_SECONDS = 600;

/* After a hang, the smaller cases that shrinking tries may hang too, so each gets only this long. */
static const double TIMEOUT_AFTER_HANG_SECONDS = 1;

/* The emulator takes so many times as long for a unit of work. Its limit is for one block, and not for a whole call. */
static const double EMULATOR_SLOWDOWN = 20;

/* A worker on a GPU gets so much more. Its first call starts the plug-in's own CUDA runtime, and the emulator is to
 * find a hang first, since it knows the line. */
static const double GPU_GRACE_SECONDS = 5;

/* What a message blames for a crash or a hang in each phase of a kernel. */
static const char *const phase_subjects[] = {
    [SEC_IN_PREPARE] = "prepare",         [SEC_IN_FORWARD] = "forward", [SEC_IN_BACKWARD] = "backward",
    [SEC_IN_REFERENCE] = "the reference", [SEC_IN_DESTROY] = "destroy",
};

static double default_timeout(const sec_isolate *isolate) {
    if (!sec_target_is_library(&isolate->target)) return BUILT_IN_TIMEOUT_SECONDS;

    const sec_mailbox *mailbox = isolate->mailbox;
    const bool is_case = mailbox->request == SEC_REQUEST_CASE;
    const double work = is_case ? sec_case_work(&isolate->subject.signature, &mailbox->test_case) : 0;
    const double slowdown = isolate->info.is_device_emulated ? EMULATOR_SLOWDOWN : 1;
    return PLUGIN_TIMEOUT_SECONDS + fmin(work * slowdown * SECONDS_PER_UNIT_OF_WORK, MAX_EXTRA_SECONDS);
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

/* Writes how a worker came to give no answer, as the predicate of a sentence. */
static void describe_silence(sec_turn turn, double timeout, char *text, size_t size) {
    if (turn.how == SEC_HUNG)
        sec_append(text, size, "did not return within %.3g s", timeout);
    else if (turn.how == SEC_EXITED)
        sec_append(text, size, "ended the process with exit status %d", turn.code);
    else
        sec_append(text, size, "crashed with signal %d (%s)", turn.code, strsignal(turn.code));
}

/* Hands the mailbox's request to the worker, and waits for the answer. */
static int ask_worker(sec_isolate *isolate, sec_turn *turn) {
    sec_mailbox *mailbox = isolate->mailbox;
    sec_monitor *monitor = &mailbox->monitor;
    mailbox->load_log = isolate->load_log;
    monitor->phase = SEC_IN_CHECKER;
    monitor->emulator_outcome = SEC_EMULATOR_IS_SILENT;
    monitor->block_seconds = call_timeout(isolate);

    /* SEC_IN_CHECKER is 0, so the timeout only runs while the target's code does. */
    const double timeout = call_timeout(isolate) + (isolate->info.is_device_gpu ? GPU_GRACE_SECONDS : 0);
    return sec_worker_ask(&isolate->worker, SEC_WORKER_ARGUMENT, &monitor->calls, &monitor->phase, timeout, turn);
}

/* Repeats the mailbox's case in a new worker, and returns how that turn ended. */
static sec_turn repeat_case(sec_isolate *isolate, bool quarantines_kernel) {
    sec_mailbox *mailbox = isolate->mailbox;
    mailbox->quarantines_kernel = quarantines_kernel;
    mailbox->case_result.verdict = SEC_ERROR;

    sec_turn turn = {.how = SEC_ANSWERED};
    (void)ask_worker(isolate, &turn); /* if no worker starts, the verdict stays an error */
    sec_isolate_restart(isolate);
    return turn;
}

/* Returns whether a crash in Secant's own code is shown to be the kernel's doing: it recurs in a new worker, and the
 * case passes in one where the kernel can write to nothing but its tensors. */
static bool has_kernel_damaged_memory(sec_isolate *isolate) {
    if (isolate->target.kind != SEC_TARGET_PLUGIN || isolate->info.is_device_gpu) return false;
    if (repeat_case(isolate, false).how == SEC_ANSWERED) return false;

    const sec_turn quarantined = repeat_case(isolate, true);
    return quarantined.how == SEC_ANSWERED && isolate->mailbox->case_result.verdict == SEC_PASS;
}

static int explain_failure_to_load(const sec_isolate *isolate, const char *silence) {
    char cause[SEC_MESSAGE_SIZE / 2] = "";
    sec_load_log_cause(isolate->load_log, cause, sizeof cause);
    return SEC_FAIL("it cannot be loaded: loading it %s%s%s", silence, *cause ? ": " : "", cause);
}

static int explain_crash_in_checker(sec_isolate *isolate, const char *silence) {
    sec_mailbox *mailbox = isolate->mailbox;
    const bool calls_no_kernel = mailbox->request == SEC_REQUEST_LOAD || sec_target_is_op(&isolate->target);
    if (calls_no_kernel) return SEC_FAIL("the worker crashed while it read the file, which is likely damaged");

    if (!has_kernel_damaged_memory(isolate))
        return SEC_FAIL("Secant's own code %s, while no call of the kernel was running", silence);

    sec_finding *finding = &mailbox->case_result.finding;
    sec_found(finding, SEC_CRASH, SEC_NO_TENSOR, false, "the worker %s after a call of the kernel", silence);
    SEC_PRINT(finding->why, "the kernel damages memory outside its tensors, since the case passes if each call is "
                            "made in a process of its own");
    return SEC_FOUND;
}

/* Explains a turn that the worker did not answer. If the kernel is to blame, returns SEC_FOUND and leaves a finding in
 * the mailbox. Otherwise fails with a message. */
static int explain_silence(sec_isolate *isolate, sec_turn turn) {
    sec_mailbox *mailbox = isolate->mailbox;
    const sec_phase phase = last_phase(mailbox);
    if (turn.how == SEC_SIGNALLED && turn.code == SIGKILL)
        return SEC_FAIL("the worker was killed, most likely because the shape is too large for memory");

    char silence[128] = "";
    describe_silence(turn, call_timeout(isolate), silence, sizeof silence);
    if (phase == SEC_IN_LOADING) return explain_failure_to_load(isolate, silence);
    if (phase == SEC_IN_CHECKER) return explain_crash_in_checker(isolate, silence);
    if (mailbox->is_crash_explained) return SEC_FOUND;

    /* Much host code exits or aborts at the first CUDA error. */
    sec_finding *finding = &mailbox->case_result.finding;
    const bool has_given_up = turn.how == SEC_EXITED || (turn.how == SEC_SIGNALLED && turn.code == SIGABRT);
    if (isolate->info.is_device_emulated) SEC_TRY(sec_emulation_verdict(&mailbox->monitor, has_given_up, finding));

    const bool has_hung = turn.how == SEC_HUNG;
    sec_found(finding, has_hung ? SEC_TIMEOUT : SEC_CRASH, SEC_NO_TENSOR, false, "%s %s", phase_subjects[phase],
              silence);
    if (has_hung) {
        SEC_PRINT(finding->why, "an endless loop or a deadlock; if it is only slow, raise --timeout");
    } else if (isolate->info.is_device_gpu && turn.how == SEC_SIGNALLED && turn.code == SIGSEGV) {
        SEC_PRINT(finding->why, "its host code has failed, as it does if it follows a pointer to the GPU's memory; add "
                                "--no-isolate to the replay to run it under a debugger");
    } else {
        SEC_PRINT(finding->why, "add --no-isolate to the replay to run it under a debugger");
    }
    return SEC_FOUND;
}

/* Whatever the worker has found may be due to its shortage. The next request gets a new one. */
static int fail_for_memory(sec_isolate *isolate, sec_turn turn) {
    sec_mailbox *mailbox = isolate->mailbox;
    sec_worker_stop(&isolate->worker);
    mailbox->shortages = 0;

    const char *message = mailbox->status ? mailbox->message : mailbox->case_result.finding.what;
    const bool has_said_so = turn.how == SEC_ANSWERED && strstr(message, "out of memory");
    return SEC_FAIL("%.*s", SEC_FINDING_TEXT_SIZE, has_said_so ? message : "out of memory");
}

/* Has the worker answer a request. Returns the status of the answer, or that of explain_silence. */
static int send_request(sec_isolate *isolate, sec_request request) {
    sec_mailbox *mailbox = isolate->mailbox;
    mailbox->request = request;
    mailbox->target = isolate->target;
    mailbox->is_crash_explained = false;
    mailbox->quarantines_kernel = false;

    if (isolate->in_process) {
        sec_serve_request(mailbox);
    } else {
        sec_turn turn = {.how = SEC_ANSWERED};
        SEC_TRY(ask_worker(isolate, &turn));
        if (mailbox->shortages > 0) return fail_for_memory(isolate, turn);
        if (turn.how != SEC_ANSWERED) return explain_silence(isolate, turn);
    }

    if (mailbox->status) return SEC_STATUS(mailbox->status, "%.*s", SEC_MESSAGE_SIZE - 1, mailbox->message);
    return 0;
}

int sec_isolate_load(sec_isolate *isolate, const sec_target *target) {
    isolate->info = (sec_kernel_info){.exists = false};
    if (!isolate->mailbox) {
        SEC_TRY(sec_worker_open(&isolate->worker, sizeof(sec_mailbox)));
        isolate->mailbox = isolate->worker.shared;
        if (!isolate->in_process) isolate->load_log = sec_load_log_open();
    }

    sec_mailbox *mailbox = isolate->mailbox;
    isolate->target = *target;
    isolate->has_hung = false;
    mailbox->remarks = (sec_emulator_remarks){0};
    mailbox->info = isolate->info; /* so that a worker which crashes does not leave the previous kernel's */
    const int status = send_request(isolate, SEC_REQUEST_LOAD);

    isolate->info = mailbox->info;
    isolate->constraints = mailbox->constraints;
    isolate->subject = mailbox->subject;
    isolate->subject.kernel.limits = isolate->info.limits; /* the one text of the descriptor that this process reads */
    return status;
}

void sec_isolate_run(sec_isolate *isolate, const sec_case *test_case, sec_case_result *result) {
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

    if (result->verdict == SEC_FINDING && result->finding.diagnosis == SEC_TIMEOUT)
        isolate->has_hung = !test_case->is_advisory;
}

void sec_isolate_restart(sec_isolate *isolate) {
    sec_worker_stop(&isolate->worker);
}

void sec_isolate_close(sec_isolate *isolate) {
    if (isolate->in_process) sec_serve_unload();
    sec_worker_close(&isolate->worker);
    sec_load_log_close(isolate->load_log);
}
