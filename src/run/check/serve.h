/* The worker's side of isolation: loads a kernel and runs its test cases, as the command requests. A process has one
 * kernel loaded at a time. */
#ifndef SEC_RUN_CHECK_SERVE_H
#define SEC_RUN_CHECK_SERVE_H

#include "run/check/mailbox.h"

/* With this as its first argument, Secant is a worker. */
#define SEC_WORKER_ARGUMENT "--worker"

/* The main function of a worker. It answers requests until the command has no more. */
int sec_serve_as_worker(void);

/* Answers one request in this process. The command calls it directly for --no-isolate. */
void sec_serve_request(sec_mailbox *mailbox);

/* Releases the kernel that this process has loaded. */
void sec_serve_unload(void);

#endif
