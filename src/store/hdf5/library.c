/* Sets the HDF5 library up, and words its errors for people. The library has no codes for the causes that matter here,
 * so they are told by its descriptions. */
#include "store/hdf5/library.h"

#include "core/text.h"
#include "store/hdf5/lzf.h"
#include "store/watchdog.h"

#include <stdlib.h>
#include <string.h>

static void set_up_library(void) {
    /* A file that is being written can still be looked at. */
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);

    /* After a failure on a damaged file the library's own exit handler can crash, and nothing needs it. */
    H5dont_atexit();

    /* The library would print its errors. */
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);

    sec_h5_register_lzf();
}

void sec_h5_enter(const char *path) {
    static bool is_set_up;
    if (!is_set_up) set_up_library();
    is_set_up = true;

    sec_file_progress++;
    sec_file_at_risk = path;
}

void sec_h5_leave(void) {
    sec_file_at_risk = NULL;
}

void sec_h5_release(hid_t id) {
    if (id > 0) H5Idec_ref(id);
}

/* The best explanation so far, during a walk down the error stack. */
typedef struct {
    char text[256];
    bool is_final; /* no deeper error would explain more */
    bool is_being_written;
} explanation;

/* Returns what follows a label in a text, or NULL if the label is not there. */
static const char *text_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : NULL;
}

static long long number_after(const char *text, const char *label) {
    const char *number = text_after(text, label);
    return number ? strtoll(number, NULL, 10) : 0;
}

static explanation explain(const char *description) {
    explanation result = {.is_final = true};
    const char *system_error = text_after(description, "error message = '");

    if (strstr(description, "truncated file")) {
        const long long size = number_after(description, " eof = ") + number_after(description, "base_addr = ");
        const long long needed = number_after(description, "stored_eof = ");
        SEC_PRINT(result.text, "the file is truncated: it has %lld bytes, and should have %lld", size, needed);
    } else if (strstr(description, "checksum") || strstr(description, "Fletcher32")) {
        SEC_PRINT(result.text, "the file is damaged: one of its HDF5 checksums does not match");
    } else if (strstr(description, "bad version number") || strstr(description, "bad superblock version")) {
        SEC_PRINT(result.text,
                  "it was written by a newer HDF5 than this one, %d.%d, unless it is damaged; save it with "
                  "libver=\"v110\" or older",
                  H5_VERS_MAJOR, H5_VERS_MINOR);
    } else if (strstr(description, "already open for write")) {
        SEC_PRINT(result.text, "it is open for writing");
        result.is_being_written = true;
    } else if (system_error) {
        SEC_PRINT(result.text, "%.*s", (int)strcspn(system_error, "'"), system_error);
    } else {
        SEC_PRINT(result.text, "HDF5 says: %.*s", (int)strcspn(description, "\n"), description);
        result.is_final = strstr(description, "filter '") != NULL; /* it names the filter that is missing */
    }
    return result;
}

/* The stack is walked from our call down, so the deepest error wins unless one above it is final. */
static herr_t visit_error(unsigned depth, const H5E_error2_t *error, void *context) {
    (void)depth;

    explanation *best = context;
    const bool has_description = error->desc && error->desc[0];
    if (has_description && !best->is_final) *best = explain(error->desc);
    return 0;
}

static explanation explain_error_stack(void) {
    explanation best = {.text = "the HDF5 library failed"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, visit_error, &best);
    return best;
}

bool sec_h5_met_writer(void) {
    return explain_error_stack().is_being_written;
}

int sec_h5_fail(void) {
    const explanation best = explain_error_stack();
    return SEC_FAIL("%s", best.text);
}
