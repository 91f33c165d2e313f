/* Runs a fixture in a worker process, where whatever its kernel does becomes a finding. */
#ifndef SEC_RUN_CHECK_ISOLATE_H
#define SEC_RUN_CHECK_ISOLATE_H

#include "core/worker.h"
#include "run/check/loaded_target.h"
#include "verify/case/case_result.h"

#define SEC_WORKER_ARGUMENT "--worker"

/* Starts as {0}, with these two settings. */
typedef struct {
    bool in_process;
    double timeout; /* for one call of a kernel; 0 sets it by the size of the case */
    bool has_hung;
    sec_worker worker;
    struct sec_mailbox *mailbox;
    /* Of the fixture that is open. The pointers in `subject` tell only what is there: they are the worker's. */
    sec_target target;
    sec_label label;
    sec_subject subject;
    sec_constraints plan;
    bool has_result[SEC_MAX_TENSORS];
} sec_isolate;

/* Gives the status of sec_fixture_open, or SEC_FOUND if loading the target crashed or hung. */
int sec_isolate_open(sec_isolate *isolate, const sec_target *target);

/* A sec_runner's function. For a target with saved results, it judges those. */
void sec_isolate_run(void *context, const sec_case *at, sec_case_result *outcome);

/* Whatever a faulty kernel has spoilt goes with its process. */
void sec_isolate_renew(sec_isolate *isolate);
void sec_isolate_close(sec_isolate *isolate);

/* The worker's main function. */
int sec_isolate_serve(void);

#endif
