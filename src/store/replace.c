#include "store/replace.h"

#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

typedef struct {
    char target[PATH_MAX], folder[PATH_MAX], temporary[PATH_MAX + 32];
    int descriptor;
} replacement;

static int cannot_write(const char *path, const char *cause) { return SEC_FAIL("cannot write %s: %s", path, cause); }

static int begin(replacement *r, const char *path) {
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT) return cannot_write(path, strerror(errno));
    if (exists && !S_ISREG(old.st_mode))
        return cannot_write(path, S_ISDIR(old.st_mode) ? "it is a folder" : "it is not a regular file");
    if (exists && access(path, W_OK)) return cannot_write(path, strerror(errno));
    if (!exists || !realpath(path, r->target)) SEC_PRINT(r->target, "%s", path);
    const char *slash = strrchr(r->target, '/');
    SEC_PRINT(r->folder, "%.*s", slash ? (int)(slash - r->target) + 1 : 2, slash ? r->target : "./");
    for (int attempt = 0; attempt < 100; attempt++) {
        SEC_PRINT(r->temporary, "%s.secant-%d-%d.tmp", r->folder, (int)getpid(), attempt);
        r->descriptor = open(r->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (r->descriptor >= 0 || errno != EEXIST) break;
    }
    if (r->descriptor < 0) return cannot_write(path, errno == ENOENT ? "its folder does not exist" : strerror(errno));
    if (exists) fchmod(r->descriptor, old.st_mode & 0777);
    return 0;
}

static bool write_all(int descriptor, const char *data, size_t size) {
    while (size) {
        const ssize_t wrote = write(descriptor, data, size);
        if (wrote < 0 && errno != EINTR) return false;
        if (wrote > 0) data += wrote, size -= (size_t)wrote;
    }
    return fsync(descriptor) == 0;
}

int sec_replace_file(const char *path, const void *data, size_t size) {
    replacement r;
    SEC_TRY(begin(&r, path));
    int error = write_all(r.descriptor, data, size) ? 0 : errno;
    if (close(r.descriptor) && !error) error = errno;
    if (!error && rename(r.temporary, r.target)) error = errno;
    if (error) return unlink(r.temporary), cannot_write(path, strerror(error));
    const int folder = open(r.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) fsync(folder), close(folder);
    return 0;
}

int sec_can_replace(const char *path, size_t size) {
    replacement r;
    struct statvfs disk;
    SEC_TRY(begin(&r, path));
    const bool is_full = fstatvfs(r.descriptor, &disk) == 0 && disk.f_blocks && disk.f_bfree * disk.f_frsize < size;
    close(r.descriptor);
    unlink(r.temporary);
    return is_full ? cannot_write(path, strerror(ENOSPC)) : 0;
}

bool sec_same_file(const char *a, const char *b) {
    struct stat first, second;
    return a && b && !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
