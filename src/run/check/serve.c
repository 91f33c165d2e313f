/* Answers the requests in a mailbox. */
#include "run/check/serve.h"

#include "core/shortage.h"
#include "core/text.h"
#include "core/worker.h"
#include "run/check/load_log.h"
#include "run/check/loaded_target.h"
#include "run/check/quarantine.h"
#include "verify/exec/harness.h"
#include "verify/run_case.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

static sec_loaded_target loaded;
static bool is_loaded;

/* In a worker, the mailbox that it shares with the command. */
static sec_mailbox *worker_mailbox;

void sec_serve_unload(void) {
    sec_loaded_target_close(&loaded);
    is_loaded = false;
}

static int load_plugin(sec_mailbox *mailbox) {
    const int standard_error = sec_load_log_begin(mailbox->load_log);
    const int status = sec_loaded_target_open(&loaded, &mailbox->target, &mailbox->monitor);
    sec_load_log_end(mailbox->load_log, standard_error);
    return status;
}

static void load(sec_mailbox *mailbox) {
    sec_serve_unload();

    const bool is_plugin = sec_target_is_library(&mailbox->target);
    mailbox->status =
        is_plugin ? load_plugin(mailbox) : sec_loaded_target_open(&loaded, &mailbox->target, &mailbox->monitor);
    if (mailbox->status == 0 && mailbox->quarantines_kernel) sec_quarantine(&loaded.subject.kernel);

    SEC_PRINT(mailbox->message, "%s", sec_message());
    is_loaded = mailbox->status == 0;
}

static void keep_remarks(const sec_emulator *emulator, sec_emulator_remarks *kept) {
    sec_emulator_remarks latest;
    emulator->take_remarks(&latest);
    if (*latest.warning) SEC_PRINT(kept->warning, "%s", latest.warning);
    if (*latest.coarse_instruction) SEC_PRINT(kept->coarse_instruction, "%s", latest.coarse_instruction);
}

static void run_case(sec_mailbox *mailbox) {
    /* Each failure is saved under a name of its own, which may have changed since the kernel was loaded. */
    SEC_PRINT(loaded.target.save, "%s", mailbox->target.save);

    const sec_case test_case = mailbox->test_case;
    if (mailbox->target.has_results) {
        sec_judge_case(&loaded.subject, &test_case, &loaded.stored_results, &mailbox->case_result);
    } else {
        sec_run_case(&loaded.subject, &test_case, &mailbox->case_result);
    }
    if (loaded.device.emulator) keep_remarks(loaded.device.emulator, &mailbox->remarks);
}

void sec_serve_request(sec_mailbox *mailbox) {
    mailbox->status = 0;
    if (mailbox->request == SEC_REQUEST_LOAD) {
        load(mailbox);
        mailbox->info = loaded.info;
        mailbox->subject = loaded.subject;
        mailbox->constraints = loaded.constraints;
        return;
    }

    if (!is_loaded) load(mailbox);
    if (is_loaded) run_case(mailbox);
}

/* Records which tensor a kernel overran, if the faulting address shows that, and then dies of the same signal. */
static void on_segfault(int signal_number, siginfo_t *info, void *context) {
    (void)context;

    sec_mailbox *mailbox = worker_mailbox;
    const int phase = mailbox->monitor.phase;
    if (phase == SEC_IN_FORWARD || phase == SEC_IN_BACKWARD)
        mailbox->is_crash_explained =
            sec_harness_explain_fault(mailbox->monitor.harness, info->si_addr, &mailbox->case_result.finding);
    raise(signal_number);
}

static void prepare_for_crashes(void) {
    const struct rlimit no_core_files = {0};
    setrlimit(RLIMIT_CORE, &no_core_files);

    /* The handler has a stack of its own, since the crash may be a stack overflow. */
    static char handler_stack[1 << 16];
    const stack_t stack = {.ss_sp = handler_stack, .ss_size = sizeof handler_stack};
    sigaltstack(&stack, NULL);

    const struct sigaction action = {.sa_sigaction = on_segfault, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    sigaction(SIGSEGV, &action, NULL);
}

/* Stops malloc from returning memory to the system. Each case frees what the next one allocates, and fresh pages cost
 * more than the arithmetic. */
static void keep_freed_memory(void) {
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
}

int sec_serve_as_worker(void) {
    worker_mailbox = sec_worker_attach(sizeof *worker_mailbox);
    if (!worker_mailbox) return SEC_FAIL("a worker is started by secant itself");

    sec_count_shortages_in(&worker_mailbox->shortages);
    keep_freed_memory();
    prepare_for_crashes();
    while (sec_worker_wait()) {
        sec_serve_request(worker_mailbox);
        sec_worker_answer();
    }
    return 0;
}
