#include "run/check/python_worker.h"

#include "core/clock.h"
#include "core/text.h"
#include "run/common/child.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORDS = 64, READ_BYTES = 1 << 16, POLL_MILLISECONDS = 50 };

/* The interpreter need not have the package: it may also use the one in this build tree, or the installed one. Its
 * first place to look would be the current folder, where a file of the user's could hide a module. */
static const char BOOTSTRAP[] = "import importlib, sys\n"
                                "_, beside_command, installed, module, *words = sys.argv\n"
                                "sys.path = [*filter(None, sys.path), beside_command, installed]\n"
                                "importlib.import_module(module).main(words)\n";

int sec_python_worker_start(sec_python_worker *worker, const char *module, const char *const *words) {
    const char *chosen = getenv("SECANT_PYTHON");
    *worker = (sec_python_worker){.interpreter = chosen && *chosen ? chosen : "python3", .pipe_fd = -1};

    char program[PATH_MAX];
    char beside_command[PATH_MAX];
    if (!realpath("/proc/self/exe", program)) return SEC_FAIL("cannot find this program: %s", strerror(errno));
    SEC_PRINT(beside_command, "%s/python", dirname(program));

    const char *arguments[MOST_WORDS] = {worker->interpreter, "-c",  BOOTSTRAP, beside_command,
                                         SEC_PYTHON_FOLDER,   module};
    int count = 0;
    while (arguments[count]) count++;
    for (int k = 0; words[k] && count + k < MOST_WORDS - 1; k++) arguments[count + k] = words[k];

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return SEC_FAIL("cannot make a pipe: %s", strerror(errno));
    worker->pipe_fd = ends[0];

    const sec_child_command command = {.arguments = arguments, .report_fd = ends[1]};
    const int status = sec_child_start(&command, &worker->pid);
    close(ends[1]);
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
