/* The team of threads that serves one CPU device, much like an OpenMP parallel region. The BLAS is kept to one thread,
 * and is called from these. */
#ifndef SEC_CPU_TEAM_H
#define SEC_CPU_TEAM_H

#include "core/pool.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SEC_MAX_THREADS = 256,
    SEC_SCRATCH_BYTES = 1 << 19, /* for each thread; product.c packs its operands there */
};

typedef struct sec_team sec_team;

/* One of the threads that run a job. */
typedef struct {
    sec_team *team;
    int thread_index; /* 0 for the thread that started the job */
    int threads;      /* how many run this job, which may be fewer than the team has */
} sec_team_member;

/* What each member runs. */
typedef void (*sec_team_job)(void *context, sec_team_member member);

/* The indices from `begin` up to, but not including, `end`. */
typedef struct {
    int64_t begin;
    int64_t end;
} sec_index_range;

/* Starts a team. The calling thread counts as one of the `threads`. */
int sec_team_open(sec_team **opened, int threads, bool uses_blas);

/* Ends the team's threads, and frees it. */
void sec_team_close(sec_team *team);

/* Tells whether large matrix products go to the BLAS, and not to our own micro-kernel. */
bool sec_team_uses_blas(const sec_team *team);

/* Returns a member's own SEC_SCRATCH_BYTES of memory, aligned to a page. */
void *sec_team_scratch(sec_team_member member);

/* Returns at least so much memory for all members of a job, aligned to a cache line, or NULL with a message. The next
 * call reuses it, so it is likelier to be in a cache than a kernel's own workspace. It must not be called during a job.
 */
void *sec_team_common_scratch(sec_team *team, size_t bytes);

/* Runs a job on as many threads as it can keep busy, and returns when all are done. `cycles` estimates the processor
 * cycles that one thread would need for the whole of it. */
void sec_team_run(sec_team *team, double cycles, sec_team_job job, void *context);

/* Waits until all members of the running job have come here. */
void sec_team_barrier(sec_team_member member);

/* Cuts [0, count) into `parts` ranges of nearly one size, at multiples of `granularity`, and returns range `part`. */
sec_index_range sec_split_range(int64_t count, int64_t granularity, int part, int parts);

/* Returns a member's share of [0, count), cut at multiples of `granularity`. */
sec_index_range sec_team_share(sec_team_member member, int64_t count, int64_t granularity);

#endif
