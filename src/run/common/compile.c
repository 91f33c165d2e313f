#include "run/common/compile.h"

#include "core/text.h"
#include "run/common/embedded.h"

#include <errno.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    const char *suffix, *variable, *compiler, *flags;
} language;

static const language languages[] = {
    {".c", "CC", "cc", "-fPIC -Werror=implicit-function-declaration"},
    {".cc", "CXX", "c++", "-fPIC"},
    {".cpp", "CXX", "c++", "-fPIC"},
    {".cxx", "CXX", "c++", "-fPIC"},
    {".cu", "NVCC", "nvcc", "-Xcompiler -fPIC"},
};

static const language *language_of(const char *path) {
    const char *suffix = strrchr(path, '.');
    for (int k = 0; suffix && k < SEC_COUNT(languages); k++)
        if (strcmp(suffix, languages[k].suffix) == 0) return &languages[k];
    return NULL;
}

bool sec_is_source(const char *path) { return language_of(path); }

static int write_headers(sec_build *build) {
    static const char prefix[] = "include/";
    const char *temporary = sec_temporary_folder();
    char path[PATH_MAX];
    SEC_PRINT(build->folder, "%s/secant-XXXXXX", temporary);
    if (!mkdtemp(build->folder))
        return *build->folder = 0, SEC_FAIL("cannot make a folder in %s: %s", temporary, strerror(errno));
    SEC_PRINT(path, "%s/secant", build->folder);
    mkdir(path, 0700);
    for (const sec_embedded_file *header = sec_embedded; header->path; header++) {
        if (strncmp(header->path, prefix, strlen(prefix)) != 0) continue;
        SEC_PRINT(path, "%s/%s", build->folder, header->path + strlen(prefix));
        FILE *file = fopen(path, "we");
        if (file) fputs((const char *)header->text, file);
        if (!file || fclose(file)) return SEC_FAIL("cannot write %s: %s", path, strerror(errno));
    }
    return 0;
}

static int run(const char *source, char **words) {
    posix_spawn_file_actions_t actions;
    pid_t pid;
    int status = 0;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    const int error = posix_spawnp(&pid, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return SEC_FAIL("cannot compile %s: %s: %s", source, words[0],
                        error == ENOENT ? "no such compiler" : strerror(error));
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
    return status ? SEC_FAIL("%s did not compile; the messages of %s went to standard error", source, words[0]) : 0;
}

static int compile(sec_build *build, const char *source, const sec_words *flags, sec_pool *pool) {
    const language *l = language_of(source);
    const char *chosen = getenv(l->variable);
    char *command = sec_pool_print(pool, "%s -shared -g -O2 %s",
                                   chosen && chosen[strspn(chosen, " ")] ? chosen : l->compiler, l->flags);
    char **words = command ? SEC_NEW(pool, char *, (int64_t)strlen(command) + flags->count + 8) : NULL, *rest = NULL;
    if (!words) return SEC_FAILED;
    int count = 0;
    while ((words[count] = strtok_r(count ? NULL : command, " ", &rest))) count++;
    SEC_TRY(write_headers(build));
    SEC_PRINT(build->library, "%s/plugin.so", build->folder);
    words[count++] = sec_pool_print(pool, "-I%s", build->folder);
    words[count++] = sec_pool_print(pool, "%s%s", strchr("-@", *source) ? "./" : "", source);
    for (int k = 0; k < flags->count; k++) words[count++] = (char *)flags->item[k];
    words[count++] = "-lm";
    words[count++] = "-o";
    words[count] = build->library;
    return pool->failed ? SEC_FAILED : run(source, words);
}

int sec_compile(sec_build *build, const char *source, const sec_words *flags) {
    sec_pool pool = {0};
    *build->folder = 0;
    int status = compile(build, source, flags, &pool);
    sec_pool_free(&pool);
    return status;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    return (void)about, (void)kind, (void)place, remove(path), 0;
}

void sec_build_remove(sec_build *build) {
    if (*build->folder) nftw(build->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    *build->folder = 0;
}
