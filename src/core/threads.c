#include "core/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/resource.h>

int sec_count_cores(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
    return CPU_COUNT(&allowed);
}

/* Each thread reserves a stack and a heap of its own, for which a tight cap has no room. */
static const double LEAST_MEMORY_FOR_THREADS = 0x1p30;

static bool has_room_for_threads(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) != 0 || (double)limit.rlim_cur >= LEAST_MEMORY_FOR_THREADS;
}

typedef struct {
    void (*work)(void *context, int part);
    void *context;
    int part;
} task;

static void *run_task(void *argument) {
    const task *given = argument;
    given->work(given->context, given->part);
    return NULL;
}

/* The last part gets a thread, while this one sees to the others. It also does a part whose thread does not start. */
void sec_run_in_parallel(int parts, void (*work)(void *context, int part), void *context) {
    if (parts < 1) return;

    task last = {.work = work, .context = context, .part = parts - 1};
    pthread_t thread;
    const bool has_thread = parts > 1 && has_room_for_threads() && pthread_create(&thread, NULL, run_task, &last) == 0;
    sec_run_in_parallel(parts - 1, work, context);

    if (has_thread)
        pthread_join(thread, NULL);
    else
        run_task(&last);
}
