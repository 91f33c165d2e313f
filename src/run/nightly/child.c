/* Starts, watches and kills the process of a command. */
#include "run/nightly/child.h"

#include "core/status.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_EXECUTE = 127 };

/* Opens a file as the descriptor `fd`. Returns whether that worked. */
static bool redirect(int fd, const char *path, int flags) {
    return dup2(open(path, flags | O_CLOEXEC, 0666), fd) >= 0;
}

/* In the child: turns this process into the command. Returns only on failure. */
static void execute(const sec_child_command *command) {
    if (setpgid(0, 0) != 0) return;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return;
    if (signal(SIGPIPE, SIG_DFL) == SIG_ERR) return;

    const int overwrite = O_WRONLY | O_CREAT | O_TRUNC;
    if (!redirect(STDIN_FILENO, "/dev/null", O_RDONLY)) return;
    if (!redirect(STDOUT_FILENO, command->stdout_path, overwrite)) return;
    if (!redirect(STDERR_FILENO, command->stderr_path, overwrite)) return;
    if (chdir(command->folder) != 0) return;

    execv(command->arguments[0], (char *const *)command->arguments);
}

int sec_child_start(const sec_child_command *command, pid_t *pid) {
    const pid_t child = fork();
    if (child < 0) return SEC_FAIL("cannot start a process: %s", strerror(errno));

    if (child == 0) {
        execute(command);
        _exit(EXIT_CANNOT_EXECUTE);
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
