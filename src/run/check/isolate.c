#include "run/check/isolate.h"

#include "core/text.h"
#include "verify/exec/harness.h"
#include "verify/run_case.h"

#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

/* In seconds: for a plug-in's call, for our own kernels', and for the smaller cases that follow a hang. */
static const double PATIENCE = 10, LONG_PATIENCE = 600, SHORT_PATIENCE = 1;

typedef struct sec_mailbox {
    bool is_case;
    sec_target target;
    sec_case at;
    sec_monitor watch;
    int status;
    char message[SEC_MESSAGE_SIZE];
    sec_case_result outcome;
    bool is_explained; /* the outcome's finding tells of the crash */
    sec_label label;
    sec_subject subject;
    sec_constraints plan;
    bool has_result[SEC_MAX_TENSORS];
} mailbox;

static sec_fixture fixture;
static bool is_open;

static void drop_fixture(void) {
    sec_fixture_close(&fixture);
    is_open = false;
}

static void serve(mailbox *m) {
    m->status = 0;
    if (!m->is_case || !is_open) {
        drop_fixture();
        m->watch.phase = m->target.kind == SEC_PLUG_IN ? SEC_IN_LOADING : SEC_IN_CHECKER;
        is_open = (m->status = sec_fixture_open(&fixture, &m->target)) == 0;
        m->watch.phase = SEC_IN_CHECKER;
        fixture.subject.monitor = &m->watch;
        SEC_PRINT(m->message, "%s", sec_message());
    }
    if (!m->is_case) {
        m->label = fixture.label;
        m->subject = fixture.subject;
        m->plan = fixture.plan;
        for (int k = 0; k < SEC_MAX_TENSORS; k++) m->has_result[k] = k < fixture.subject.signature.inputs ? fixture.results.din[k] : fixture.results.out[k - fixture.subject.signature.inputs];
    } else if (is_open) {
        const sec_case at = m->at;
        SEC_PRINT(fixture.target.save, "%s", m->target.save);
        if (m->target.has_results)
            sec_judge_case(&fixture.subject, &at, &fixture.results, &m->outcome);
        else
            sec_run_case(&fixture.subject, &at, &m->outcome);
    }
}

static mailbox *served;

static void on_fault(int signal, siginfo_t *info, void *context) {
    const int phase = served->watch.phase;
    (void)context;
    if (phase == SEC_IN_FORWARD || phase == SEC_IN_BACKWARD)
        served->is_explained = sec_harness_explain_fault(served->watch.harness, info->si_addr, &served->outcome.finding);
    raise(signal);
}

int sec_isolate_serve(void) {
    static char stack[1 << 16];
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    if (!(served = sec_worker_attach(sizeof *served))) return SEC_FAIL("a worker is started by secant itself");
    /* Each case frees what the next one allocates, and fresh pages cost more than the arithmetic. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGSEGV, &action, NULL);
    for (; sec_worker_wait(); sec_worker_answer()) serve(served);
    return 0;
}

static double patience(const sec_isolate *isolate) {
    const sec_case *at = &isolate->mailbox->at;
    double work = 1;
    for (int d = 0; isolate->mailbox->is_case && d < isolate->subject.signature.dims; d++) work *= (double)at->dim[d];
    const double usual =
        isolate->target.kind == SEC_PLUG_IN ? PATIENCE + fmin(work * 1e-8, LONG_PATIENCE) : LONG_PATIENCE;
    const double seconds = isolate->timeout ? isolate->timeout : usual;
    return isolate->has_hung ? fmin(seconds, SHORT_PATIENCE) : seconds;
}

static int blame(sec_isolate *isolate, sec_turn turn, double waited) {
    static const char *const phases[] = {"the worker", "loading it",    "prepare", "forward",
                                         "backward",   "the reference", "destroy"};
    mailbox *m = isolate->mailbox;
    sec_finding *finding = &m->outcome.finding;
    const int phase = m->watch.phase > 0 && m->watch.phase < SEC_COUNT(phases) ? m->watch.phase : SEC_IN_CHECKER;
    if (turn.how == SEC_SIGNALLED && turn.code == SIGKILL)
        return SEC_FAIL("the worker was killed, most likely because the shape is too large for memory");
    if (phase == SEC_IN_CHECKER && (!m->is_case || m->target.kind == SEC_BARE_OP))
        return SEC_FAIL("the worker crashed while it read the file, which is likely damaged");
    if (m->is_explained) return SEC_FOUND;
    if (turn.how == SEC_HUNG) {
        isolate->has_hung = true;
        sec_found(finding, SEC_TIMEOUT, -1, false, "%s did not return within %.3g s", phases[phase], waited);
        SEC_PRINT(finding->why, "an endless loop or a deadlock; if it is only slow, raise --timeout");
        return SEC_FOUND;
    }
    if (turn.how == SEC_EXITED)
        sec_found(finding, SEC_CRASH, -1, false, "%s ended the process with exit status %d", phases[phase], turn.code);
    else
        sec_found(finding, SEC_CRASH, -1, false, "%s crashed with signal %d (%s)", phases[phase], turn.code,
                  strsignal(turn.code));
    SEC_PRINT(finding->why, "%s",
              phase == SEC_IN_CHECKER ? "no call was running, so the kernel likely damaged memory before"
                                      : "add --no-isolate to the replay to run it under a debugger");
    return SEC_FOUND;
}

static int ask(sec_isolate *isolate) {
    mailbox *m = isolate->mailbox;
    sec_turn turn = {SEC_ANSWERED, 0};
    const double seconds = patience(isolate);
    m->target = isolate->target;
    m->is_explained = false;
    m->watch.phase = SEC_IN_CHECKER;
    if (isolate->in_process)
        serve(m);
    else
        SEC_TRY(
            sec_worker_ask(&isolate->worker, SEC_WORKER_ARGUMENT, &m->watch.calls, &m->watch.phase, seconds, &turn));
    if (turn.how != SEC_ANSWERED) return blame(isolate, turn, seconds);
    return m->status ? SEC_STATUS(m->status, "%.*s", SEC_MESSAGE_SIZE - 1, m->message) : 0;
}

int sec_isolate_open(sec_isolate *isolate, const sec_target *target) {
    isolate->label = (sec_label){0};
    if (!isolate->mailbox) SEC_TRY(sec_worker_open(&isolate->worker, sizeof(mailbox)));
    mailbox *m = isolate->mailbox = isolate->worker.shared;
    isolate->target = *target;
    isolate->has_hung = m->is_case = false;
    m->label = isolate->label;
    int status = ask(isolate);
    isolate->label = m->label;
    isolate->subject = m->subject;
    isolate->subject.kernel.limits = isolate->label.limits;
    isolate->plan = m->plan;
    memcpy(isolate->has_result, m->has_result, sizeof m->has_result);
    return status == SEC_FOUND ? SEC_STATUS(SEC_FOUND, "%s", m->outcome.finding.what) : status;
}

void sec_isolate_run(void *context, const sec_case *at, sec_case_result *outcome) {
    sec_isolate *isolate = context;
    isolate->mailbox->is_case = true;
    isolate->mailbox->at = *at;
    const int status = ask(isolate);
    *outcome = isolate->mailbox->outcome;
    /* A GPU that has faulted serves its process no more. */
    if (!status && outcome->verdict == SEC_FINDING && outcome->finding.diagnosis == SEC_CRASH)
        sec_isolate_renew(isolate);
    if (status) outcome->verdict = status == SEC_FOUND ? SEC_FINDING : SEC_ERROR;
    if (status && status != SEC_FOUND) sec_found(&outcome->finding, SEC_UNKNOWN, -1, false, "%s", sec_message());
}

void sec_isolate_renew(sec_isolate *isolate) { sec_worker_stop(&isolate->worker); }

void sec_isolate_close(sec_isolate *isolate) {
    if (isolate->in_process) drop_fixture();
    sec_worker_close(&isolate->worker);
}
