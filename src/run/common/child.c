/* Starts, watches and kills the process of a command. */
#include "run/common/child.h"

#include "core/status.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Opens a file as the descriptor `fd`. Returns whether that worked. */
static bool redirect(int fd, const char *path, int flags) {
    return dup2(open(path, flags | O_CLOEXEC, 0666), fd) >= 0;
}

static bool redirect_output(const sec_child_command *command) {
    if (!command->stdout_path) return dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;

    /* The two may be one file. */
    const int overwrite = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
    return redirect(STDOUT_FILENO, command->stdout_path, overwrite) &&
           redirect(STDERR_FILENO, command->stderr_path, overwrite);
}

/* If the pipe has that number already, dup2 leaves it to be closed on exec. */
static bool pass_on_pipe(int fd) {
    return dup2(fd, SEC_CHILD_REPORT_FD) >= 0 && fcntl(SEC_CHILD_REPORT_FD, F_SETFD, 0) == 0;
}

/* In the child: turns this process into the command. Returns only on failure. */
static void execute(const sec_child_command *command) {
    if (setpgid(0, 0) != 0) return;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return;
    if (signal(SIGPIPE, SIG_DFL) == SIG_ERR) return;

    if (!redirect(STDIN_FILENO, "/dev/null", O_RDONLY) || !redirect_output(command)) return;
    if (command->report_fd && !pass_on_pipe(command->report_fd)) return;
    if (command->folder && chdir(command->folder) != 0) return;

    execvp(command->arguments[0], (char *const *)command->arguments);
}

int sec_child_start(const sec_child_command *command, pid_t *pid) {
    const pid_t child = fork();
    if (child < 0) return SEC_FAIL("cannot start a process: %s", strerror(errno));

    if (child == 0) {
        execute(command);
        _exit(SEC_EXIT_CANNOT_EXECUTE);
    }

    *pid = child;
    return 0;
}

bool sec_child_has_ended(pid_t pid, int *wait_status) {
    if (waitpid(pid, wait_status, WNOHANG) != pid) return false;

    kill(-pid, SIGKILL);
    return true;
}

void sec_child_kill(pid_t pid) {
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL); /* it may not have made its group yet */
    waitpid(pid, NULL, 0);
}
