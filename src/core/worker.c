#include "core/worker.h"

#include "core/clock.h"
#include "core/status.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The worker's descriptors, clear of the low numbers that a stray write might hit. */
enum { CHANNEL = 40, MEMORY = 41, POLL_MS = 20 };

int sec_worker_open(sec_worker *worker, size_t size) {
    *worker = (sec_worker){.size = size, .memory = memfd_create("secant", MFD_CLOEXEC)};
    void *shared = worker->memory >= 0 && ftruncate(worker->memory, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, worker->memory, 0)
                       : MAP_FAILED;
    if (shared != MAP_FAILED) return worker->shared = shared, 0;
    sec_set_message("cannot share memory with a worker process: %s", strerror(errno));
    if (worker->memory >= 0) close(worker->memory);
    return SEC_FAILED;
}

static int reap(sec_worker *worker) {
    int status = 0;
    close(worker->channel);
    while (waitpid(worker->pid, &status, 0) < 0 && errno == EINTR) continue;
    worker->pid = 0;
    return status;
}

void sec_worker_stop(sec_worker *worker) {
    if (!worker->pid) return;
    kill(worker->pid, SIGKILL);
    reap(worker);
}

void sec_worker_close(sec_worker *worker) {
    if (!worker->shared) return;
    sec_worker_stop(worker);
    munmap(worker->shared, worker->size);
    close(worker->memory);
    worker->shared = NULL;
}

static int spawn(sec_worker *worker, const char *argument) {
    char *const arguments[] = {"secant", (char *)argument, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return SEC_FAIL("cannot start a worker process: %s", strerror(errno));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], CHANNEL);
    posix_spawn_file_actions_adddup2(&actions, worker->memory, MEMORY);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    int error = posix_spawn(&worker->pid, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    worker->channel = ends[0];
    if (!error) return 0;
    close(ends[0]);
    worker->pid = 0;
    return SEC_FAIL("cannot start a worker process: %s; --no-isolate needs none", strerror(error));
}

static bool has_ended(const sec_worker *worker) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)worker->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

/* Waiting counts in polls, not by the clock, so that a job that was stopped and resumed is not taken for hung. */
int sec_worker_ask(sec_worker *worker, const char *argument, const atomic_uint *pulse, const atomic_int *at_risk,
                   double patience, sec_turn *turn) {
    char byte = 0;
    if (!worker->pid) SEC_TRY(spawn(worker, argument));
    send(worker->channel, &byte, 1, MSG_NOSIGNAL);
    struct pollfd channel = {.fd = worker->channel, .events = POLLIN};
    unsigned seen = *pulse;
    for (double still = 0; poll(&channel, 1, POLL_MS) <= 0 && !has_ended(worker);) {
        still = seen == *pulse && *at_risk ? still + POLL_MS * 1e-3 : 0;
        seen = *pulse;
        if (still <= patience) continue;
        sec_worker_stop(worker);
        *turn = (sec_turn){SEC_HUNG, 0};
        return 0;
    }
    *turn = (sec_turn){SEC_ANSWERED, 0};
    if (recv(worker->channel, &byte, 1, MSG_DONTWAIT) == 1) return 0;
    for (double until = sec_now() + 5; !has_ended(worker) && sec_now() < until;) poll(NULL, 0, 1);
    kill(worker->pid, SIGKILL);
    int status = reap(worker);
    *turn =
        WIFSIGNALED(status) ? (sec_turn){SEC_SIGNALLED, WTERMSIG(status)} : (sec_turn){SEC_EXITED, WEXITSTATUS(status)};
    return 0;
}

void *sec_worker_attach(size_t size) {
    struct stat memory;
    if (fstat(MEMORY, &memory) || (size_t)memory.st_size != size) return NULL;
    void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, MEMORY, 0);
    close(MEMORY);
    fcntl(CHANNEL, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    return shared == MAP_FAILED ? NULL : shared;
}

bool sec_worker_wait(void) {
    char byte;
    ssize_t got;
    do got = read(CHANNEL, &byte, 1);
    while (got < 0 && errno == EINTR);
    return got == 1;
}

void sec_worker_answer(void) {
    fflush(stdout);
    send(CHANNEL, "", 1, MSG_NOSIGNAL);
}
