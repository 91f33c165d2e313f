#include "run/check/python_worker.h"

#include "core/clock.h"
#include "core/text.h"
#include "run/common/child.h"
#include "run/common/python.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READ_BYTES = 1 << 16, POLL_MILLISECONDS = 50 };

static int start_process(sec_python_worker *worker, const char *const *arguments) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return SEC_FAIL("cannot make a pipe: %s", strerror(errno));
    worker->pipe_fd = ends[0];

    const sec_child_command command = {.arguments = arguments, .report_fd = ends[1]};
    const int status = sec_child_start(&command, &worker->pid);
    close(ends[1]);
    return status;
}

int sec_python_worker_start(sec_python_worker *worker, const char *module, const char *const *words) {
    *worker = (sec_python_worker){.interpreter = sec_python_interpreter(), .pipe_fd = -1};

    sec_words arguments = {.item = (const char **)words};
    while (words[arguments.count]) arguments.count++;

    sec_pool pool = {0};
    sec_words command;
    int status = sec_python_command(module, &arguments, &pool, &command);
    if (status == 0) status = start_process(worker, command.item);
    sec_pool_free(&pool);
    return status;
}

/* Takes the first whole line, if there is one and it is JSON. */
static json_t *take_report(sec_python_worker *worker) {
    for (;;) {
        const char *newline = worker->unread_size ? memchr(worker->unread, '\n', worker->unread_size) : NULL;
        if (!newline) return NULL;

        const size_t length = (size_t)(newline - worker->unread) + 1;
        json_t *report = json_loadb(worker->unread, length, 0, NULL);
        worker->unread_size -= length;
        memmove(worker->unread, worker->unread + length, worker->unread_size);
        if (report) return report;
    }
}

/* Waits briefly for more bytes, and returns whether any came. */
static bool read_more(sec_python_worker *worker) {
    struct pollfd waited = {.fd = worker->pipe_fd, .events = POLLIN};
    if (poll(&waited, 1, POLL_MILLISECONDS) <= 0) return false;

    char *grown = realloc(worker->unread, worker->unread_size + READ_BYTES);
    if (!grown) return false;
    worker->unread = grown;

    const ssize_t bytes = read(worker->pipe_fd, grown + worker->unread_size, READ_BYTES);
    if (bytes > 0) worker->unread_size += (size_t)bytes;
    if (bytes == 0) poll(NULL, 0, POLL_MILLISECONDS);
    return bytes > 0;
}

/* The end of the pipe does not tell when the worker ends, since a process that it has forked may hold that open. */
json_t *sec_python_worker_next(sec_python_worker *worker, double timeout, sec_turn *end) {
    const double deadline = sec_now() + timeout;
    for (;;) {
        json_t *report = take_report(worker);
        if (report) return report;
        if (read_more(worker)) continue;
        if (!worker->pid) return NULL;

        int status;
        if (sec_child_has_ended(worker->pid, &status)) {
            worker->pid = 0;
            end->how = WIFSIGNALED(status) ? SEC_SIGNALLED : SEC_EXITED;
            end->code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
        } else if (sec_now() > deadline) {
            sec_child_kill(worker->pid);
            worker->pid = 0;
            end->how = SEC_HUNG;
            return NULL;
        }
    }
}

void sec_python_worker_close(sec_python_worker *worker) {
    if (worker->pid) sec_child_kill(worker->pid);
    if (worker->pipe_fd >= 0) close(worker->pipe_fd);
    free(worker->unread);
    *worker = (sec_python_worker){.pipe_fd = -1};
}
