/* The team of threads. Jobs are short and follow each other closely, so a waiting thread first spins, then yields its
 * core, and only between jobs finally sleeps. */
#include "cpu/team.h"

#include "core/status.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    SPIN_POLLS = 400,              /* how often a waiting thread polls before it starts to yield */
    YIELD_POLLS = 1000,            /* how often an idle worker then yields before it sleeps */
    MIN_CYCLES_PER_THREAD = 15000, /* less work than this does not repay handing it to another thread */
    PAGE_BYTES = 4096,
};

/* Each counter that threads poll, here and in the team, has a cache line of its own. */
typedef struct {
    _Alignas(SEC_CACHE_LINE_BYTES) atomic_uint jobs_given;
    sec_team *team;
    pthread_t thread;
} worker;

struct sec_team {
    _Alignas(SEC_CACHE_LINE_BYTES) atomic_int waiting_at_barrier;
    _Alignas(SEC_CACHE_LINE_BYTES) atomic_uint barriers_passed;

    _Alignas(SEC_CACHE_LINE_BYTES) sec_team_job job; /* NULL tells the workers to end */
    void *job_context;
    int job_threads;

    int threads;
    bool uses_blas;
    char *scratch; /* [threads,SEC_SCRATCH_BYTES] */
    void *common_scratch;
    size_t common_scratch_bytes;
    pthread_mutex_t lock;
    pthread_cond_t job_posted;
    worker workers[SEC_MAX_THREADS]; /* by thread_index; thread_index 0 is the calling thread, whose entry is unused */
};

/* Lets a moment pass for a thread that has already polled so many times. */
static void pause_between_polls(int polls) {
    if (polls >= SPIN_POLLS) {
        sched_yield();
        return;
    }

#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void sec_team_barrier(sec_team_member member) {
    if (member.threads == 1) return;

    sec_team *team = member.team;
    const unsigned passed = atomic_load(&team->barriers_passed);
    const int came_earlier = atomic_fetch_add(&team->waiting_at_barrier, 1);
    if (came_earlier == member.threads - 1) {
        atomic_store(&team->waiting_at_barrier, 0);
        atomic_store(&team->barriers_passed, passed + 1);
    }

    int polls = 0;
    while (atomic_load(&team->barriers_passed) == passed) {
        pause_between_polls(polls);
        if (polls < SPIN_POLLS) polls++;
    }
}

/* Returns once the worker has been given more jobs than it has done. */
static void wait_for_job(worker *self, unsigned jobs_done) {
    for (int polls = 0; polls < SPIN_POLLS + YIELD_POLLS; polls++) {
        if (atomic_load(&self->jobs_given) != jobs_done) return;
        pause_between_polls(polls);
    }

    sec_team *team = self->team;
    pthread_mutex_lock(&team->lock);
    while (atomic_load(&self->jobs_given) == jobs_done) pthread_cond_wait(&team->job_posted, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

static void *worker_main(void *argument) {
    worker *self = argument;
    sec_team *team = self->team;
    const int thread_index = (int)(self - team->workers);

    for (unsigned jobs_done = 0;; jobs_done++) {
        wait_for_job(self, jobs_done);
        if (!team->job) return NULL;

        const sec_team_member member = {.team = team, .thread_index = thread_index, .threads = team->job_threads};
        team->job(team->job_context, member);
        sec_team_barrier(member);
    }
}

/* Gives a job to the workers whose ranks are below `threads`. */
static void post_job(sec_team *team, int threads, sec_team_job job, void *context) {
    team->job = job;
    team->job_context = context;
    team->job_threads = threads;

    pthread_mutex_lock(&team->lock);
    for (int thread_index = 1; thread_index < threads; thread_index++)
        atomic_fetch_add(&team->workers[thread_index].jobs_given, 1);
    pthread_mutex_unlock(&team->lock);
    pthread_cond_broadcast(&team->job_posted);
}

void sec_team_run(sec_team *team, double cycles, sec_team_job job, void *context) {
    const double useful_threads = SEC_MIN(team->threads, cycles / MIN_CYCLES_PER_THREAD);
    const sec_team_member caller = {.team = team, .thread_index = 0, .threads = (int)SEC_MAX(1, useful_threads)};

    if (caller.threads > 1) post_job(team, caller.threads, job, context);
    job(context, caller);
    sec_team_barrier(caller);
}

/* Returns a team of the calling thread alone, with scratch memory for `threads`, or NULL if memory is short. */
static sec_team *allocate_team(int threads) {
    sec_team *team = aligned_alloc(_Alignof(sec_team), sizeof *team);
    if (!team) return NULL;
    memset(team, 0, sizeof *team);

    team->scratch = aligned_alloc(PAGE_BYTES, (size_t)threads * SEC_SCRATCH_BYTES);
    if (!team->scratch) {
        free(team);
        return NULL;
    }

    team->threads = 1;
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->job_posted, NULL);
    return team;
}

int sec_team_open(sec_team **opened, int threads, bool uses_blas) {
    sec_team *team = allocate_team(threads);
    if (!team) return SEC_FAIL("out of memory");
    team->uses_blas = uses_blas;

    while (team->threads < SEC_MIN(threads, SEC_MAX_THREADS)) {
        worker *next = &team->workers[team->threads];
        next->team = team;
        const int error = pthread_create(&next->thread, NULL, worker_main, next);
        if (error) {
            sec_team_close(team);
            return SEC_FAIL("cannot start %d threads: %s", threads, strerror(error));
        }
        team->threads++;
    }

    *opened = team;
    return 0;
}

void sec_team_close(sec_team *team) {
    post_job(team, team->threads, NULL, NULL);
    for (int thread_index = 1; thread_index < team->threads; thread_index++)
        pthread_join(team->workers[thread_index].thread, NULL);

    pthread_cond_destroy(&team->job_posted);
    pthread_mutex_destroy(&team->lock);
    free(team->scratch);
    free(team->common_scratch);
    free(team);
}

bool sec_team_uses_blas(const sec_team *team) {
    return team->uses_blas;
}

void *sec_team_scratch(sec_team_member member) {
    return member.team->scratch + (size_t)member.thread_index * SEC_SCRATCH_BYTES;
}

void *sec_team_common_scratch(sec_team *team, size_t bytes) {
    if (bytes <= team->common_scratch_bytes) return team->common_scratch;

    void *larger = sec_alloc_aligned(bytes);
    if (!larger) {
        sec_set_message("out of memory");
        return NULL;
    }

    free(team->common_scratch);
    team->common_scratch = larger;
    team->common_scratch_bytes = bytes;
    return larger;
}

sec_index_range sec_split_range(int64_t count, int64_t granularity, int part, int parts) {
    const int64_t granules = (count + granularity - 1) / granularity;
    const int64_t begin = granules * part / parts * granularity;
    const int64_t end = granules * (part + 1) / parts * granularity;
    return (sec_index_range){.begin = SEC_MIN(begin, count), .end = SEC_MIN(end, count)};
}

sec_index_range sec_team_share(sec_team_member member, int64_t count, int64_t granularity) {
    return sec_split_range(count, granularity, member.thread_index, member.threads);
}
