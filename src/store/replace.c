/* Replaces files by renaming a temporary file, which is atomic within one folder. */
#include "store/replace.h"

#include "core/text.h"
#include "store/temporary.h"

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
    char target[PATH_MAX]; /* the file to replace, with symbolic links resolved */
    char folder[PATH_MAX]; /* the target's folder, ending in a slash */
    sec_temporary temporary;
} replacement;

static int cannot_write(const char *path, const char *cause) {
    return SEC_FAIL("cannot write %s: %s", path, cause);
}

/* Fails unless an existing file is a regular one that may be written. Renaming over it would not check that. */
static int check_writable(const char *path, mode_t mode) {
    if (S_ISDIR(mode)) return cannot_write(path, "it is a folder");
    if (!S_ISREG(mode)) return cannot_write(path, "it is not a regular file");
    if (access(path, W_OK) != 0) return cannot_write(path, strerror(errno));
    return 0;
}

static void locate_target(replacement *files, const char *path, bool exists) {
    const bool is_resolved = exists && realpath(path, files->target);
    if (!is_resolved) SEC_PRINT(files->target, "%s", path);

    const char *last_slash = strrchr(files->target, '/');
    if (last_slash)
        SEC_PRINT(files->folder, "%.*s", (int)(last_slash + 1 - files->target), files->target);
    else
        SEC_PRINT(files->folder, "./");
}

static int cannot_create(const char *path) {
    return cannot_write(path, errno == ENOENT ? "its folder does not exist" : strerror(errno));
}

/* Creates the temporary file, with the permissions of the file that it is to replace. */
static int begin_replacement(replacement *files, const char *path) {
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT) return cannot_write(path, strerror(errno));
    if (exists) SEC_TRY(check_writable(path, old.st_mode));

    locate_target(files, path, exists);
    if (!sec_temporary_file(&files->temporary, files->folder, 0666)) return cannot_create(path);
    if (exists) fchmod(files->temporary.descriptor, old.st_mode & 0777);
    return 0;
}

/* Returns 0 once all the data is on the disk, or else an errno. */
static int write_and_sync(int descriptor, const char *data, size_t size) {
    size_t done = 0;
    while (done < size) {
        const ssize_t written = write(descriptor, data + done, size - done);
        if (written < 0 && errno != EINTR) return errno;
        if (written > 0) done += (size_t)written;
    }
    return fsync(descriptor) == 0 ? 0 : errno;
}

/* Makes a rename in the folder outlast a loss of power, where the file system allows that. */
static void sync_folder(const char *folder) {
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return;

    fsync(descriptor);
    close(descriptor);
}

int sec_replace_file(const char *path, const void *data, size_t size) {
    replacement files;
    SEC_TRY(begin_replacement(&files, path));

    int error = write_and_sync(files.temporary.descriptor, data, size);
    if (error == 0 && rename(files.temporary.path, files.target) != 0) error = errno;
    if (error != 0) {
        sec_temporary_remove(&files.temporary);
        return cannot_write(path, strerror(error));
    }

    close(files.temporary.descriptor);
    sync_folder(files.folder);
    return 0;
}

int sec_can_replace(const char *path, size_t size) {
    replacement files;
    SEC_TRY(begin_replacement(&files, path));

    struct statvfs disk;
    const bool knows_its_size = fstatvfs(files.temporary.descriptor, &disk) == 0 && disk.f_blocks > 0;
    const bool is_full = knows_its_size && disk.f_bfree * disk.f_frsize < size;
    sec_temporary_remove(&files.temporary);

    return is_full ? cannot_write(path, strerror(ENOSPC)) : 0;
}

int sec_reserve_file(const char *path, sec_temporary *reservation) {
    replacement files;
    locate_target(&files, path, access(path, F_OK) == 0);

    const char *last_slash = strrchr(files.target, '/');
    if (sec_temporary_lock(reservation, files.folder, last_slash ? last_slash + 1 : files.target)) return 0;
    return errno == EWOULDBLOCK ? cannot_write(path, "another run is writing it") : 0;
}

bool sec_same_file(const char *a, const char *b) {
    if (!a || !b) return false;

    struct stat info_a;
    struct stat info_b;
    if (stat(a, &info_a) != 0 || stat(b, &info_b) != 0) return false;
    return info_a.st_dev == info_b.st_dev && info_a.st_ino == info_b.st_ino;
}
