/* The memory that the command shares with its worker: the command writes a request into it, and the worker an answer.
 * A faulty kernel runs in the worker, and may overwrite any of it. */
#ifndef SEC_RUN_CHECK_MAILBOX_H
#define SEC_RUN_CHECK_MAILBOX_H

#include "run/check/target.h"
#include "verify/case/case_result.h"
#include "verify/case/constraints.h"
#include "verify/case/subject.h"

typedef enum {
    SEC_REQUEST_LOAD, /* load the target's kernel, and describe it */
    SEC_REQUEST_CASE  /* run a test case; a fresh worker first loads the kernel again */
} sec_request;

typedef struct {
    /* The request. */
    sec_request request;
    sec_target target;
    sec_case test_case;
    int load_log;            /* the descriptor of the file for what is printed while a plug-in loads; or 0 */
    bool quarantines_kernel; /* each call of the kernel is made in a process of its own */

    /* The worker keeps this current while it works. */
    sec_monitor monitor;

    /* The answer to any request: the status of loading the kernel, with its message. */
    int status;
    char message[SEC_MESSAGE_SIZE];

    /* The answer to SEC_REQUEST_LOAD. */
    sec_kernel_info info;
    sec_subject subject;
    sec_constraints constraints;

    /* The answer to SEC_REQUEST_CASE. */
    sec_case_result case_result;
    sec_emulator_remarks remarks; /* the latest of each for this kernel */
    bool is_crash_explained;      /* the worker crashed, but had time to put a finding about it into `case_result` */

    atomic_int shortages; /* the worker's failed allocations */
} sec_mailbox;

#endif
