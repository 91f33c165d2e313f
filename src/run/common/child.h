/* A process that runs a command of a nightly run, or Python. It leads a process group, so that its workers and
 * compilers can be killed with it, and it dies with its parent. */
#ifndef SEC_RUN_COMMON_CHILD_H
#define SEC_RUN_COMMON_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

/* The descriptor on which a child finds the pipe `report_fd`. */
enum { SEC_CHILD_REPORT_FD = 3 };

/* The status of a child whose command cannot be executed, as in a shell. */
enum { SEC_EXIT_CANNOT_EXECUTE = 127 };

typedef struct {
    const char *const *arguments; /* the program, which is looked for on the PATH, its arguments, and NULL */
    const char *folder;           /* to run in; NULL for this one */
    const char *stdout_path;      /* with NULL for both, all that it prints goes to this process's standard error */
    const char *stderr_path;
    int report_fd; /* 0 if there is none */
} sec_child_command;

/* Starts a command. If it cannot be executed, the child exits with SEC_EXIT_CANNOT_EXECUTE. */
int sec_child_start(const sec_child_command *command, pid_t *pid);

/* Returns whether the child has ended, without waiting. If it has, gives its status as waitpid does, and kills what is
 * left of its group. */
bool sec_child_has_ended(pid_t pid, int *wait_status);

/* Kills the child and its group, and waits until the child is gone. */
void sec_child_kill(pid_t pid);

#endif
