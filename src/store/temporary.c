#include "store/temporary.h"

#include "core/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

static const char ANY_TEMPORARY[] = ".secant-[0-9]*-[0-9]*.tmp";

enum { MOST_NAMES_TRIED = 1000, MOST_OPEN_FOLDERS = 8 };

/* Another process may hold a lock for a moment, to see whether it is abandoned. */
enum { LOCK_ATTEMPTS = 20, MICROSECONDS_BETWEEN_ATTEMPTS = 10000 };

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *position) {
    (void)info;
    (void)kind;
    (void)position;
    remove(path);
    return 0;
}

void sec_remove_tree(const char *path) {
    nftw(path, remove_one, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* Between opening a file and locking it, another process may have removed it. */
static bool is_still_named(int descriptor, const char *path) {
    struct stat opened;
    struct stat named;
    return fstat(descriptor, &opened) == 0 && lstat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

/* NFS locks a file exclusively only if it is open for writing. */
static void remove_if_abandoned(const char *path) {
    struct stat info;
    if (lstat(path, &info) != 0 || info.st_uid != geteuid()) return;

    const int descriptor = open(path, (S_ISDIR(info.st_mode) ? O_RDONLY : O_RDWR) | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) return;

    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 && is_still_named(descriptor, path)) sec_remove_tree(path);
    close(descriptor);
}

static void sweep(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing) return;

    for (const struct dirent *item = readdir(listing); item; item = readdir(listing)) {
        if (fnmatch(ANY_TEMPORARY, item->d_name, 0) != 0) continue;

        char path[PATH_MAX];
        SEC_PRINT(path, "%s/%s", folder, item->d_name);
        remove_if_abandoned(path);
    }
    closedir(listing);
}

static int create(const char *path, mode_t mode) {
    if (!S_ISDIR(mode)) return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return mkdir(path, S_IRWXU) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

/* The lock is a shared one, since HDF5 takes such a one too. On a file system with no locks, nothing is ever swept. */
static bool make_temporary(sec_temporary *temporary, const char *folder, mode_t mode) {
    /* No name is used twice, or dlopen would take a second plug-in for the first. */
    static unsigned names_used;
    sweep(folder);

    for (int attempt = 0; attempt < MOST_NAMES_TRIED; attempt++) {
        SEC_PRINT(temporary->path, "%s/.secant-%d-%u.tmp", folder, (int)getpid(), names_used);
        names_used++;
        temporary->descriptor = create(temporary->path, mode);
        if (temporary->descriptor < 0 && errno != EEXIST) break;
        if (temporary->descriptor < 0) continue;

        flock(temporary->descriptor, LOCK_SH);
        if (is_still_named(temporary->descriptor, temporary->path)) return true;
        close(temporary->descriptor);
    }

    temporary->path[0] = '\0';
    return false;
}

bool sec_temporary_file(sec_temporary *temporary, const char *folder, unsigned permissions) {
    return make_temporary(temporary, folder, permissions);
}

bool sec_temporary_subfolder(sec_temporary *temporary, const char *folder) {
    return make_temporary(temporary, folder, S_IFDIR);
}

/* No process has the number 0. */
bool sec_temporary_lock(sec_temporary *temporary, const char *folder, const char *key) {
    SEC_PRINT(temporary->path, "%s/.secant-0-%" PRIu64 ".tmp", folder, (uint64_t)XXH3_64bits(key, strlen(key)));

    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        temporary->descriptor = open(temporary->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (temporary->descriptor < 0) break;

        const bool is_held = flock(temporary->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (!is_held && is_still_named(temporary->descriptor, temporary->path)) return true;

        close(temporary->descriptor);
        usleep(MICROSECONDS_BETWEEN_ATTEMPTS);
        errno = EWOULDBLOCK;
    }

    temporary->path[0] = '\0';
    return false;
}

void sec_temporary_remove(sec_temporary *temporary) {
    if (!temporary->path[0]) return;

    if (unlink(temporary->path) != 0) sec_remove_tree(temporary->path);
    close(temporary->descriptor);
    temporary->path[0] = '\0';
}
