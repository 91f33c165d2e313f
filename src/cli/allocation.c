/* The command stands in for the C library's allocating functions, to count their failures for all libraries and
 * plug-ins in its process. A sanitizer stands in for them itself. */
#include "cli/command.h"
#include "core/shortage.h"

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#define STAND_IN __attribute__((visibility("default")))

/* Declares `next` as the function that a stand-in hides. */
#define FIND_NEXT(name)                                                                                                \
    static __typeof__(name) *next;                                                                                     \
    if (!next) *(void **)&next = dlsym(RTLD_NEXT, #name)

/* A request for more than the machine has is a mistake, or a probe, and no shortage. */
static void note_failure(double bytes) {
    const int error = errno;
    if (bytes > 0 && bytes <= (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE)) sec_note_shortage();
    errno = error;
}

static void *noted(void *memory, double bytes) {
    if (!memory) note_failure(bytes);
    return memory;
}

/* With no memory for a module's tables or its thread-local data, the dynamic loader would end the process with 127. */
static void exit_if_in_loader(const void *caller) {
    static const char message[] = "secant: out of memory\n";

    Dl_info library;
    if (!dladdr(caller, &library) || (unsigned long)library.dli_fbase != getauxval(AT_BASE)) return;

    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(SEC_EXIT_ERROR);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's headers have reserved names */

STAND_IN void *malloc(size_t size) {
    FIND_NEXT(malloc);
    void *memory = noted(next(size), (double)size);
    if (!memory) exit_if_in_loader(__builtin_return_address(0));
    return memory;
}

STAND_IN void *calloc(size_t count, size_t size) {
    FIND_NEXT(calloc);
    void *memory = noted(next(count, size), (double)count * (double)size);
    if (!memory) exit_if_in_loader(__builtin_return_address(0));
    return memory;
}

STAND_IN void *realloc(void *memory, size_t size) {
    FIND_NEXT(realloc);
    return noted(next(memory, size), (double)size);
}

STAND_IN void *aligned_alloc(size_t alignment, size_t size) {
    FIND_NEXT(aligned_alloc);
    void *memory = next(alignment, size);
    if (!memory && errno == ENOMEM) note_failure((double)size);
    return memory;
}

STAND_IN int posix_memalign(void **memory, size_t alignment, size_t size) {
    FIND_NEXT(posix_memalign);
    const int error = next(memory, alignment, size);
    if (error == ENOMEM) note_failure((double)size);
    return error;
}

STAND_IN void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
    FIND_NEXT(mmap);
    void *memory = next(address, size, protection, flags, descriptor, offset);
    if (memory == MAP_FAILED && errno == ENOMEM) note_failure((double)size);
    return memory;
}

/* A thread needs memory for its stack. */
STAND_IN int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    FIND_NEXT(pthread_create);
    const int error = next(thread, attributes, run, argument);
    if (error == EAGAIN) sec_note_shortage();
    return error;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#endif
