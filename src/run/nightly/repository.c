#include "run/nightly/repository.h"

#include "core/clock.h"
#include "core/text.h"
#include "run/common/child.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 1000, TIMEOUT_SECONDS = 60 };

/* Gives the first line that a command prints, or "" if it fails. */
static void first_line_of(const char *const *arguments, const char *folder, const char *log_folder, char *line,
                          int size) {
    char output_path[PATH_MAX];
    char log_path[PATH_MAX];
    SEC_PRINT(output_path, "%s/git.out", log_folder);
    SEC_PRINT(log_path, "%s/git.log", log_folder);
    line[0] = '\0';

    pid_t pid;
    const sec_child_command command = {
        .arguments = arguments,
        .folder = folder,
        .stdout_path = output_path,
        .stderr_path = log_path,
    };
    if (sec_child_start(&command, &pid)) return;

    int wait_status;
    const double deadline = sec_now() + TIMEOUT_SECONDS;
    while (!sec_child_has_ended(pid, &wait_status)) {
        usleep(POLL_MICROSECONDS);
        if (sec_now() < deadline) continue;

        sec_child_kill(pid);
        return;
    }

    FILE *output = fopen(output_path, "re");
    if (!output) return;

    if (wait_status == 0 && fgets(line, size, output)) line[strcspn(line, "\n")] = '\0';
    fclose(output);
    unlink(output_path);
}

void sec_repository_of(const char *folder, const char *log_folder, sec_repository *repository) {
    static const char *const commit[] = {"git", "rev-parse", "--verify", "HEAD", NULL};
    static const char *const top[] = {"git", "rev-parse", "--show-toplevel", NULL};
    static const char *const changes[] = {"git",         "--no-optional-locks",  "status",
                                          "--porcelain", "--untracked-files=no", NULL};

    *repository = (sec_repository){0};
    first_line_of(commit, folder, log_folder, repository->commit, sizeof repository->commit);
    if (!*repository->commit) return;

    char first_change[8];
    first_line_of(top, folder, log_folder, repository->top, sizeof repository->top);
    first_line_of(changes, folder, log_folder, first_change, sizeof first_change);
    repository->is_dirty = *first_change != '\0';
}
