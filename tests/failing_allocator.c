/* A library to preload, with which one allocation fails. The allocations of a command and of its workers are counted
 * together, in the file that SECANT_TEST_COUNTER names, and the one that SECANT_TEST_FAILURE numbers fails. Other
 * programs, such as a compiler, are left alone. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): these are glibc's names */
extern void *__libc_malloc(size_t size);
extern void *__libc_calloc(size_t count, size_t size);
extern void *__libc_realloc(void *memory, size_t size);
extern void *__libc_memalign(size_t alignment, size_t size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static atomic_long *counter;
static long failing_number;

__attribute__((constructor)) static void start_counting(void) {
    const char *path = getenv("SECANT_TEST_COUNTER");
    const char *number = getenv("SECANT_TEST_FAILURE");
    if (!path || !number || strcmp(program_invocation_short_name, "secant") != 0) return;

    const int descriptor = open(path, O_RDWR | O_CLOEXEC);
    failing_number = strtol(number, NULL, 10);
    counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
}

static bool is_to_fail(void) {
    if (!counter || atomic_fetch_add(counter, 1) + 1 != failing_number) return false;

    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's headers have reserved names */

void *malloc(size_t size) {
    return is_to_fail() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return is_to_fail() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size) {
    return is_to_fail() ? NULL : __libc_realloc(memory, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return is_to_fail() ? NULL : __libc_memalign(alignment, size);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
