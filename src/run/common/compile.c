/* Runs the user's compiler on a plug-in. The public headers are written beside the library from the copies that the
 * command carries, so they need not be installed. */
#include "run/common/compile.h"

#include "core/text.h"
#include "run/common/backends.h"
#include "run/common/embedded.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    const char *suffix;
    const char *variable; /* of the environment, which may name another compiler, with flags */
    const char *compiler;
    const char *flags;
    bool is_cuda;
} source_language;

/* With no GPU, CUDA is compiled for this, which has bf16 and tensor cores. From Hopper on, a GPU has instructions that
 * only code for exactly its architecture may use. */
enum { USUAL_ARCHITECTURE = 80, FIRST_WITH_OWN_INSTRUCTIONS = 90 };

/* The emulator reads the PTX, and takes the number of registers from the machine code. It names the line of each call
 * that it lacks, for which that must be bound lazily, and be no jump. */
static const char EMULATOR_FLAGS[] = "-gencode=arch=compute_80,code=[sm_80,compute_80] -cudart=none --no-compress "
                                     "-Xlinker=-zlazy -Xcompiler=-fno-optimize-sibling-calls";

static const source_language languages[] = {
    {.suffix = ".c", .variable = "CC", .compiler = "cc", .flags = "-fPIC -Werror=implicit-function-declaration"},
    {.suffix = ".cc", .variable = "CXX", .compiler = "c++", .flags = "-fPIC"},
    {.suffix = ".cpp", .variable = "CXX", .compiler = "c++", .flags = "-fPIC"},
    {.suffix = ".cxx", .variable = "CXX", .compiler = "c++", .flags = "-fPIC"},
    {.suffix = ".cu", .variable = "NVCC", .compiler = "nvcc", .flags = "-Xcompiler -fPIC -lineinfo", .is_cuda = true},
};

/* Returns the language that a path's suffix stands for, or NULL. */
static const source_language *language_of(const char *path) {
    const char *suffix = strrchr(path, '.');
    if (!suffix) return NULL;

    for (int k = 0; k < SEC_COUNT(languages); k++)
        if (strcmp(suffix, languages[k].suffix) == 0) return &languages[k];
    return NULL;
}

bool sec_is_source(const char *path) {
    return language_of(path) != NULL;
}

static int make_build_folder(sec_build *build) {
    const char *temporary = sec_temporary_folder();
    if (!sec_temporary_subfolder(&build->folder, temporary))
        return SEC_FAIL("cannot make a folder in %s: %s", temporary, strerror(errno));

    SEC_PRINT(build->library, "%s/plugin.so", build->folder.path);
    return 0;
}

static int write_text_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    if (file) fputs(text, file);
    if (!file || fclose(file) != 0) return SEC_FAIL("cannot write %s: %s", path, strerror(errno));
    return 0;
}

/* Writes the public headers into FOLDER/secant. */
static int write_headers(const char *folder) {
    static const char prefix[] = "include/";

    char path[PATH_MAX];
    SEC_PRINT(path, "%s/secant", folder);
    mkdir(path, 0700);

    for (const sec_embedded_file *file = sec_embedded; file->path; file++) {
        if (strncmp(file->path, prefix, strlen(prefix)) != 0) continue;

        SEC_PRINT(path, "%s/%s", folder, file->path + strlen(prefix));
        SEC_TRY(write_text_file(path, (const char *)file->text));
    }
    return 0;
}

static bool names_architecture(const char *text) {
    return strstr(text, "-arch") || strstr(text, "-gencode") || strstr(text, "--generate-code");
}

/* Appends the flags that fit CUDA to a GPU. On hardware, the user's own choice of architecture stands. */
static void append_gpu_flags(char *text, size_t size, sec_gpu_kind gpu, const sec_words *flags) {
    bool is_chosen = names_architecture(text);
    for (int k = 0; k < flags->count; k++) is_chosen |= names_architecture(flags->item[k]);

    const int architecture = gpu.architecture ? gpu.architecture : USUAL_ARCHITECTURE;
    if (gpu.emulator)
        sec_append(text, size, " %s", EMULATOR_FLAGS);
    else if (!is_chosen)
        sec_append(text, size, " -arch=sm_%d%s", architecture, architecture >= FIRST_WITH_OWN_INSTRUCTIONS ? "a" : "");
}

/* Returns the compiler's command as a list that ends with NULL, or NULL if memory has run out. */
static char **compiler_command(const sec_build *build, const char *source, const sec_words *flags, sec_gpu_kind gpu,
                               sec_pool *pool) {
    enum { MAX_OTHER_WORDS = 8 };

    const source_language *language = language_of(source);
    const char *chosen = getenv(language->variable);
    const bool is_chosen = chosen && chosen[strspn(chosen, " ")] != 0;
    char text[2 * PATH_MAX];
    SEC_PRINT(text, "%s -shared -g -O2 %s", is_chosen ? chosen : language->compiler, language->flags);
    if (language->is_cuda) append_gpu_flags(text, sizeof text, gpu, flags);

    char *start = sec_pool_print(pool, "%s", text);
    if (!start) return NULL;

    char **words = SEC_NEW(pool, char *, (int64_t)strlen(start) + flags->count + MAX_OTHER_WORDS);
    if (!words) return NULL;

    int count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(start, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) words[count++] = word;

    /* A compiler would take a path that starts with '-' for a flag, and one with '@' for a file of flags. */
    const char *source_prefix = strchr("-@", source[0]) ? "./" : "";
    words[count++] = sec_pool_print(pool, "-I%s", build->folder.path);
    words[count++] = sec_pool_print(pool, "%s%s", source_prefix, source);
    for (int k = 0; k < flags->count; k++) words[count++] = (char *)flags->item[k];
    words[count++] = "-lm";
    words[count++] = "-o";
    words[count] = (char *)build->library;
    return pool->failed ? NULL : words;
}

static int run_compiler(char **command, const char *source) {
    const char *compiler = command[0];

    /* Standard output is for the report. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

    pid_t pid;
    const int error = posix_spawnp(&pid, compiler, &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error) {
        const char *reason = error == ENOENT ? "no such compiler" : strerror(error);
        return SEC_FAIL("cannot compile %s: %s: %s", source, compiler, reason);
    }

    int wait_status = 0;
    while (waitpid(pid, &wait_status, 0) < 0 && errno == EINTR) continue;
    if (wait_status != 0)
        return SEC_FAIL("%s did not compile; the messages of %s went to standard error", source, compiler);
    return 0;
}

int sec_compile(sec_build *build, const char *source, const sec_words *flags, const char *device) {
    const sec_gpu_kind gpu = language_of(source)->is_cuda ? sec_gpu_kind_of(device) : (sec_gpu_kind){0};
    build->is_emulated = gpu.emulator != NULL;

    SEC_TRY(make_build_folder(build));
    SEC_TRY(write_headers(build->folder.path));

    sec_pool pool = {0};
    char **command = compiler_command(build, source, flags, gpu, &pool);
    const int status = command ? run_compiler(command, source) : SEC_FAILED;
    sec_pool_free(&pool);
    return status;
}

void sec_build_remove(sec_build *build) {
    sec_temporary_remove(&build->folder);
}
