#include "cpu/team.h"

#include "core/status.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A waiting thread spins, then yields its core, and between jobs finally sleeps. */
enum { SPINS = 400, YIELDS = 1000, CYCLES_A_THREAD = 15000 };

typedef struct {
    _Alignas(64) atomic_uint jobs; /* how many it has been given */
    sec_team *team;
    pthread_t thread;
} worker;

struct sec_team {
    _Alignas(64) atomic_int arrived;
    _Alignas(64) atomic_uint passed;
    _Alignas(64) void (*job)(void *, sec_member); /* NULL ends a worker */
    void *context;
    int threads, members;
    bool uses_blas;
    char *scratch;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    worker workers[SEC_MAX_THREADS];
};

static void relax(int round) {
    if (round >= SPINS) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void sec_team_barrier(sec_member member) {
    if (member.size == 1) return;
    sec_team *team = member.team;
    unsigned passed = atomic_load(&team->passed);
    if (atomic_fetch_add(&team->arrived, 1) == member.size - 1) {
        atomic_store(&team->arrived, 0);
        atomic_store(&team->passed, passed + 1);
    }
    for (int round = 0; atomic_load(&team->passed) == passed; round += round < SPINS) relax(round);
}

static void *work(void *argument) {
    worker *self = argument;
    sec_team *team = self->team;
    for (unsigned done = 0;; done++) {
        for (int round = 0; round < SPINS + YIELDS && atomic_load(&self->jobs) == done; round++) relax(round);
        if (atomic_load(&self->jobs) == done) {
            pthread_mutex_lock(&team->lock);
            while (atomic_load(&self->jobs) == done) pthread_cond_wait(&team->wake, &team->lock);
            pthread_mutex_unlock(&team->lock);
        }
        if (!team->job) return NULL;
        sec_member member = {team, (int)(self - team->workers), team->members};
        team->job(team->context, member);
        sec_team_barrier(member);
    }
}

static void hand_out(sec_team *team, int members, void (*job)(void *, sec_member), void *context) {
    team->job = job;
    team->context = context;
    team->members = members;
    pthread_mutex_lock(&team->lock);
    for (int rank = 1; rank < members; rank++) atomic_fetch_add(&team->workers[rank].jobs, 1);
    pthread_mutex_unlock(&team->lock);
    pthread_cond_broadcast(&team->wake);
}

void sec_team_run(sec_team *team, double cycles, void (*job)(void *, sec_member), void *context) {
    sec_member member = {team, 0, (int)SEC_MAX(1, SEC_MIN(team->threads, cycles / CYCLES_A_THREAD))};
    if (member.size > 1) hand_out(team, member.size, job, context);
    job(context, member);
    sec_team_barrier(member);
}

int sec_team_open(sec_team **opened, int threads, bool uses_blas) {
    sec_team *team = aligned_alloc(_Alignof(sec_team), sizeof *team);
    char *scratch = team ? aligned_alloc(4096, (size_t)threads * SEC_SCRATCH_BYTES) : NULL;
    if (!scratch) return free(team), SEC_FAIL("out of memory");
    memset(team, 0, sizeof *team);
    team->uses_blas = uses_blas;
    team->scratch = scratch;
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->wake, NULL);
    for (team->threads = 1; team->threads < SEC_MIN(threads, SEC_MAX_THREADS); team->threads++) {
        worker *next = &team->workers[team->threads];
        next->team = team;
        int error = pthread_create(&next->thread, NULL, work, next);
        if (error) {
            sec_team_close(team);
            return SEC_FAIL("cannot start %d threads: %s", threads, strerror(error));
        }
    }
    *opened = team;
    return 0;
}

void sec_team_close(sec_team *team) {
    hand_out(team, team->threads, NULL, NULL);
    for (int rank = 1; rank < team->threads; rank++) pthread_join(team->workers[rank].thread, NULL);
    pthread_cond_destroy(&team->wake);
    pthread_mutex_destroy(&team->lock);
    free(team->scratch);
    free(team);
}

bool sec_team_uses_blas(const sec_team *team) { return team->uses_blas; }

void *sec_team_scratch(sec_member member) { return member.team->scratch + (size_t)member.rank * SEC_SCRATCH_BYTES; }

sec_range sec_share_of(sec_member member, int64_t count, int64_t grain) {
    int64_t grains = (count + grain - 1) / grain;
    int64_t begin = grains * member.rank / member.size * grain, end = grains * (member.rank + 1) / member.size * grain;
    return (sec_range){SEC_MIN(begin, count), SEC_MIN(end, count)};
}
