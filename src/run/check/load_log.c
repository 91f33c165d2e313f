#include "run/check/load_log.h"

#include "core/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The log's descriptor lies above those that core/worker.c gives a worker. */
enum { LEAST_DESCRIPTOR = 42, CHUNK_SIZE = 4096 };

int sec_load_log_open(void) {
    const int file = memfd_create("secant-load", MFD_CLOEXEC);
    if (file < 0) return 0;

    const int inherited = fcntl(file, F_DUPFD, LEAST_DESCRIPTOR);
    close(file);
    return inherited < 0 ? 0 : inherited;
}

void sec_load_log_close(int log) {
    if (log) close(log);
}

int sec_load_log_begin(int log) {
    if (!log || ftruncate(log, 0) != 0) return -1;
    lseek(log, 0, SEEK_SET);

    const int standard_error = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, LEAST_DESCRIPTOR);
    if (standard_error >= 0) dup2(log, STDERR_FILENO);
    return standard_error;
}

void sec_load_log_end(int log, int standard_error) {
    if (standard_error < 0) return;
    dup2(standard_error, STDERR_FILENO);
    close(standard_error);

    char chunk[CHUNK_SIZE];
    for (off_t offset = 0;; offset += CHUNK_SIZE) {
        const ssize_t bytes = pread(log, chunk, sizeof chunk, offset);
        if (bytes <= 0) return;
        fwrite(chunk, 1, (size_t)bytes, stderr);
    }
}

void sec_load_log_cause(int log, char *text, size_t size) {
    char start[CHUNK_SIZE] = "";
    if (!log || pread(log, start, sizeof start - 1, 0) <= 0) return;

    /* A sanitizer draws rules, and starts its lines with "==PID==". */
    const char *line = start + strspn(start, " \n");
    if (*line == '=') line += strspn(line, "=0123456789 \n");
    sec_append(text, size, "%.*s", (int)strcspn(line, "\n"), line);
}
