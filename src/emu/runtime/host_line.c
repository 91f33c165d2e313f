#include "emu/runtime/host_line.h"

#include "core/text.h"
#include "emu/ptx/lines.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_FRAMES = 16 };

static char line_of_answer[PATH_MAX];

static const void *latest_caller(void) {
    void *frames[MOST_FRAMES];
    const int count = backtrace(frames, MOST_FRAMES);

    Dl_info own;
    dladdr(line_of_answer, &own);
    bool was_in_module = false;
    for (int k = 0; k < count; k++) {
        Dl_info found;
        const bool is_own = dladdr(frames[k], &found) && found.dli_fbase == own.dli_fbase;
        if (was_in_module && !is_own) return frames[k];
        was_in_module = is_own;
    }
    return NULL;
}

/* addr2line gives "PATH:LINE" for the innermost function first, and then for each into which that was inlined. */
static emu_site first_line_of_user(FILE *answer) {
    while (fgets(line_of_answer, sizeof line_of_answer, answer)) {
        char *colon = strrchr(line_of_answer, ':');
        const int line = colon ? (int)strtol(colon + 1, NULL, 10) : 0;
        if (line <= 0 || emu_is_library_file(line_of_answer)) continue;

        *colon = '\0';
        return (emu_site){.file = line_of_answer, .line = line};
    }
    return (emu_site){.file = ""};
}

emu_site emu_host_site(const void *return_address) {
    if (!return_address) return_address = latest_caller();

    Dl_info found;
    if (!return_address || !dladdr(return_address, &found)) return (emu_site){.file = ""};

    const size_t of_call = (size_t)((const char *)return_address - 1 - (const char *)found.dli_fbase);
    char command[2 * PATH_MAX] = "addr2line -i -e";
    sec_append_word(command, sizeof command, found.dli_fname);
    SEC_APPEND(command, " %#zx 2>/dev/null", of_call);

    FILE *answer = popen(command, "re");
    if (!answer) return (emu_site){.file = ""};

    const emu_site site = first_line_of_user(answer);
    pclose(answer);
    return site;
}
