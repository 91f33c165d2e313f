/* A worker is this program, spawned anew, that shares one block of memory with its parent and serves it in turns.
 * Its standard output is the parent's standard error. */
#ifndef SEC_CORE_WORKER_H
#define SEC_CORE_WORKER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef struct {
    void *shared;
    size_t size;
    int memory, channel;
    pid_t pid; /* 0 while none runs */
} sec_worker;

typedef struct {
    enum { SEC_ANSWERED, SEC_EXITED, SEC_SIGNALLED, SEC_HUNG } how;
    int code; /* the exit status or the signal */
} sec_turn;

/* Makes the shared block, zeroed. Closing a worker that is zeroed does nothing. */
int sec_worker_open(sec_worker *worker, size_t size);
void sec_worker_close(sec_worker *worker);

/* Ends the process, so that the next turn gets a fresh one. */
void sec_worker_stop(sec_worker *worker);

/* Gives the worker a turn, spawning it with `argument` if none runs. It has hung, and is killed, once `pulse` has
 * stayed the same for `patience` seconds while `at_risk` was not zero. */
int sec_worker_ask(sec_worker *worker, const char *argument, const atomic_uint *pulse, const atomic_int *at_risk,
                   double patience, sec_turn *turn);

/* In the worker: the shared block, or NULL; then turns, until sec_worker_wait returns false. */
void *sec_worker_attach(size_t size);
bool sec_worker_wait(void);
void sec_worker_answer(void);

#endif
