/* The command's side of isolation. A kernel is loaded and run in a worker process (serve.h), so that a crash, a hang or
 * an exit in it becomes a finding. */
#ifndef SEC_RUN_CHECK_ISOLATE_H
#define SEC_RUN_CHECK_ISOLATE_H

#include "core/worker.h"
#include "run/check/mailbox.h"

/* It starts as {0}, except for its two settings. */
typedef struct {
    bool in_process; /* no worker is used, so that a debugger sees the kernel */
    double timeout;  /* in seconds, for one call of a kernel; with 0 it depends on the size of the case */

    sec_worker worker;
    sec_mailbox *mailbox;
    int load_log; /* see load_log.h */

    /* These are about the kernel that is loaded. */
    sec_target target;
    sec_kernel_info info;
    sec_subject subject;         /* its pointers are the worker's, so they only tell what is there */
    sec_constraints constraints; /* those that the target itself sets */
    bool has_hung;
} sec_isolate;

/* Loads a kernel in place of the previous one. Returns the status of sec_loaded_target_open, and fails if loading
 * crashed or hung. */
int sec_isolate_load(sec_isolate *isolate, const sec_target *target);

/* Runs a test case on the loaded kernel, or judges the target's results if it has such. */
void sec_isolate_run(sec_isolate *isolate, const sec_case *test_case, sec_case_result *result);

/* Ends the worker, and with it whatever a faulty kernel has corrupted. The next request gets a fresh one. */
void sec_isolate_restart(sec_isolate *isolate);

/* Ends the worker, and releases the mailbox. */
void sec_isolate_close(sec_isolate *isolate);

#endif
