/* The threads of one CPU device. The BLAS is kept to one thread, and is called from these. */
#ifndef SEC_CPU_TEAM_H
#define SEC_CPU_TEAM_H

#include <stdbool.h>
#include <stdint.h>

enum { SEC_MAX_THREADS = 256, SEC_SCRATCH_BYTES = 1 << 19 };

typedef struct sec_team sec_team;

/* One thread's view of a job. */
typedef struct {
    sec_team *team;
    int rank, size;
} sec_member;

typedef struct {
    int64_t begin, end;
} sec_range;

/* The caller counts as one of the threads. */
int sec_team_open(sec_team **opened, int threads, bool uses_blas);
void sec_team_close(sec_team *team);

/* Whether large products go to the BLAS, or to our own micro-kernel. */
bool sec_team_uses_blas(const sec_team *team);

/* A member's own memory, aligned to a page. */
void *sec_team_scratch(sec_member member);

/* Runs `job` on as many threads as `cycles` of work can keep busy, and returns when all are done. */
void sec_team_run(sec_team *team, double cycles, void (*job)(void *context, sec_member member), void *context);

/* Waits for all members of the running job. */
void sec_team_barrier(sec_member member);

/* A member's part of [0, count), cut at multiples of `grain`. */
sec_range sec_share_of(sec_member member, int64_t count, int64_t grain);

#endif
