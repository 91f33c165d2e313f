/* Exact reads at an offset, and the paths of files that other files name. */
#include "store/io.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

int sec_read_at(int descriptor, int64_t offset, void *buffer, size_t size) {
    size_t done = 0;
    while (done < size) {
        const ssize_t got = pread(descriptor, (char *)buffer + done, size - done, offset + (int64_t)done);
        if (got == 0) return SEC_FAIL("the file is truncated");
        if (got < 0 && errno != EINTR) return SEC_FAIL("%s", strerror(errno));
        if (got > 0) done += (size_t)got;
    }
    return 0;
}

uint64_t sec_little_endian(const unsigned char *bytes, int size) {
    uint64_t number = 0;
    for (int k = size - 1; k >= 0; k--) number = number << 8 | bytes[k];
    return number;
}

int sec_fail_truncated(int64_t size, double needed) {
    return SEC_FAIL("the file is truncated: it has %lld bytes, and should have %.0f", (long long)size, needed);
}

const char *sec_path_beside(const char *referrer, const char *name, sec_pool *pool) {
    const char *last_slash = strrchr(referrer, '/');
    const bool needs_folder = last_slash && name[0] != '/';
    const int folder_length = needs_folder ? (int)(last_slash + 1 - referrer) : 0;
    return sec_pool_print(pool, "%.*s%s", folder_length, referrer, name);
}

const char *sec_path_in(const char *folder, const char *name, sec_pool *pool) {
    const bool ends_with_slash = *folder && folder[strlen(folder) - 1] == '/';
    return sec_pool_print(pool, "%s%s%s", folder, ends_with_slash ? "" : "/", name);
}

const char *sec_file_name(const char *path) {
    const char *last_slash = strrchr(path, '/');
    return last_slash ? last_slash + 1 : path;
}

bool sec_leaves_folder(const char *name) {
    return name[0] == '/' || strstr(name, "../");
}
