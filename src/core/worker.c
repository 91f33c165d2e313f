/* Spawns and watches a worker process, and serves as one. */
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

/* The descriptors in the worker, clear of the low numbers that a stray write might hit. */
enum { WORKER_SOCKET_FD = 40, WORKER_MEMORY_FD = 41 };

enum {
    POLL_MILLISECONDS = 20, /* between looks at a worker's heartbeat */
    EXIT_SECONDS = 5        /* for a worker whose socket has closed to finish exiting, so that its own status is seen */
};

static void *map_shared(int fd, size_t size) {
    void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return shared == MAP_FAILED ? NULL : shared;
}

int sec_worker_open(sec_worker *worker, size_t size) {
    const int fd = memfd_create("secant", MFD_CLOEXEC);
    const bool has_file = fd >= 0 && ftruncate(fd, (off_t)size) == 0;
    *worker = (sec_worker){.shared = has_file ? map_shared(fd, size) : NULL, .size = size, .memory_fd = fd};
    if (worker->shared) return 0;

    sec_set_message("cannot share memory with a worker process: %s", strerror(errno));
    if (fd >= 0) close(fd);
    return SEC_FAILED;
}

/* Kills the process if it still runs, and returns its wait status. */
static int kill_and_reap(sec_worker *worker) {
    kill(worker->pid, SIGKILL);
    close(worker->socket_fd);

    int wait_status = 0;
    while (waitpid(worker->pid, &wait_status, 0) < 0 && errno == EINTR) continue;
    worker->pid = 0;
    return wait_status;
}

void sec_worker_stop(sec_worker *worker) {
    if (worker->pid) kill_and_reap(worker);
}

void sec_worker_close(sec_worker *worker) {
    if (!worker->shared) return;

    sec_worker_stop(worker);
    munmap(worker->shared, worker->size);
    close(worker->memory_fd);
    worker->shared = NULL;
}

/* Starts this program anew, with the worker's descriptors in their places. Returns 0 or an errno. */
static int spawn_self(pid_t *pid, const char *argument, int socket_fd, int memory_fd) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket_fd, WORKER_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&actions, memory_fd, WORKER_MEMORY_FD);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

    char *const arguments[] = {"secant", (char *)argument, NULL};
    const int error = posix_spawn(pid, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static int start_process(sec_worker *worker, const char *argument) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return SEC_FAIL("cannot start a worker process: %s", strerror(errno));
    const int parent_end = ends[0];
    const int worker_end = ends[1];

    pid_t pid;
    const int error = spawn_self(&pid, argument, worker_end, worker->memory_fd);
    close(worker_end);
    if (error) {
        close(parent_end);
        return SEC_FAIL("cannot start a worker process: %s; --no-isolate needs none", strerror(error));
    }

    worker->pid = pid;
    worker->socket_fd = parent_end;
    return 0;
}

/* Whether the process has ended. It is left to be reaped. */
static bool has_ended(const sec_worker *worker) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)worker->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
}

/* Waits until the worker answers or ends, and returns true; or until it has hung, and returns false. Time is counted in
 * polls, not by the clock, so that a job that was stopped and resumed is not taken for hung. */
static bool wait_for_reply(const sec_worker *worker, const atomic_uint *heartbeat, const atomic_int *is_watched,
                           double timeout) {
    struct pollfd reply = {.fd = worker->socket_fd, .events = POLLIN};
    unsigned last_beat = *heartbeat;
    double silent_seconds = 0;

    while (poll(&reply, 1, POLL_MILLISECONDS) <= 0 && !has_ended(worker)) {
        const unsigned beat = *heartbeat;
        const bool is_silent = beat == last_beat && *is_watched;
        last_beat = beat;

        silent_seconds = is_silent ? silent_seconds + POLL_MILLISECONDS * 1e-3 : 0;
        if (silent_seconds > timeout) return false;
    }
    return true;
}

/* Reaps a worker that has gone without an answer, and returns how it ended. */
static sec_turn collect_exit(sec_worker *worker) {
    const double deadline = sec_now() + EXIT_SECONDS;
    while (!has_ended(worker) && sec_now() < deadline) poll(NULL, 0, 1);

    const int wait_status = kill_and_reap(worker);
    if (WIFSIGNALED(wait_status)) return (sec_turn){.how = SEC_SIGNALLED, .code = WTERMSIG(wait_status)};
    return (sec_turn){.how = SEC_EXITED, .code = WEXITSTATUS(wait_status)};
}

int sec_worker_ask(sec_worker *worker, const char *argument, const atomic_uint *heartbeat, const atomic_int *is_watched,
                   double timeout, sec_turn *turn) {
    if (!worker->pid) SEC_TRY(start_process(worker, argument));
    send(worker->socket_fd, "", 1, MSG_NOSIGNAL);

    if (!wait_for_reply(worker, heartbeat, is_watched, timeout)) {
        sec_worker_stop(worker);
        *turn = (sec_turn){.how = SEC_HUNG};
        return 0;
    }

    char answer;
    const bool has_answered = recv(worker->socket_fd, &answer, 1, MSG_DONTWAIT) == 1;
    *turn = has_answered ? (sec_turn){.how = SEC_ANSWERED} : collect_exit(worker);
    return 0;
}

void *sec_worker_attach(size_t size) {
    struct stat memory;
    if (fstat(WORKER_MEMORY_FD, &memory) != 0 || (size_t)memory.st_size != size) return NULL;

    void *shared = map_shared(WORKER_MEMORY_FD, size);
    close(WORKER_MEMORY_FD);

    fcntl(WORKER_SOCKET_FD, F_SETFD, FD_CLOEXEC); /* a program that a kernel starts must not hold the socket open */
    prctl(PR_SET_PDEATHSIG, SIGKILL);             /* the worker must not outlive its parent */
    setvbuf(stdout, NULL, _IOLBF, 0);             /* what a kernel prints before it crashes must not be lost */
    return shared;
}

bool sec_worker_wait(void) {
    char request;
    ssize_t received;
    do {
        received = read(WORKER_SOCKET_FD, &request, 1);
    } while (received < 0 && errno == EINTR);
    return received == 1;
}

void sec_worker_answer(void) {
    fflush(stdout);
    send(WORKER_SOCKET_FD, "", 1, MSG_NOSIGNAL);
}
