/* A worker is this program, spawned anew, so that a crash or a hang in it does no harm to its parent. The two share one
 * block of memory, and take turns: the parent asks, and waits until the worker answers. The worker's standard output is
 * the parent's standard error. */
#ifndef SEC_CORE_WORKER_H
#define SEC_CORE_WORKER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The parent's handle on a worker. */
typedef struct {
    void *shared;
    size_t size;   /* of the shared block */
    int memory_fd; /* the file behind the shared block */
    int socket_fd; /* one byte goes over it for each request and each answer */
    pid_t pid;     /* 0 while no process runs */
} sec_worker;

/* How a worker's turn ended. */
typedef struct {
    enum { SEC_ANSWERED, SEC_EXITED, SEC_SIGNALLED, SEC_HUNG } how;

    int code; /* the exit status or the signal */
} sec_turn;

/* Makes the shared block, zeroed. No process starts yet. */
int sec_worker_open(sec_worker *worker, size_t size);

/* Ends the process and releases the shared block. Does nothing to a worker that is zeroed. */
void sec_worker_close(sec_worker *worker);

/* Ends the process, so that the next turn gets a fresh one. */
void sec_worker_stop(sec_worker *worker);

/* Gives the worker a turn, and waits for its end. If no process runs, spawns one with `argument` on its command line.
 * The worker has hung, and is killed, once `heartbeat` has stayed the same for `timeout` seconds while `is_watched` was
 * not zero. */
int sec_worker_ask(sec_worker *worker, const char *argument, const atomic_uint *heartbeat, const atomic_int *is_watched,
                   double timeout, sec_turn *turn);

/* In the worker: returns the shared block, or NULL if this process was not spawned with one of that size. */
void *sec_worker_attach(size_t size);

/* In the worker: waits for the next turn. Returns false when the parent has no more. */
bool sec_worker_wait(void);

/* In the worker: ends its turn. */
void sec_worker_answer(void);

#endif
