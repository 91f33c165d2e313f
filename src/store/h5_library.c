/* Calling the HDF5 library, and what it says when it fails. */
#include "core/text.h"
#include "store/h5.h"

#include <stdlib.h>

/* After a failure on a damaged file the library's own exit handler can crash, and nothing needs it. */
void sec_h5_enter(const char *path) {
    static bool ready;
    if (!ready) {
        setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0); /* a file that is being written can still be looked at */
        H5dont_atexit();
        H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    }
    ready = true;
    sec_file_pulse++;
    sec_file_at_risk = path;
}

int sec_h5_leave(int status) {
    sec_file_at_risk = NULL;
    return status;
}

void sec_h5_release(hid_t id) {
    if (id > 0) H5Idec_ref(id);
}

typedef struct {
    char text[256];
    bool is_final;
} cause;

static long long number_after(const char *text, const char *label) {
    const char *at = strstr(text, label);
    return at ? strtoll(at + strlen(label), NULL, 10) : 0;
}

/* The stack is walked from the call down, so the last description is the deepest. */
static herr_t look_at(unsigned depth, const H5E_error2_t *error, void *context) {
    cause *c = context;
    const char *text = error->desc ? error->desc : "";
    (void)depth;
    if (c->is_final || !*text) return 0;
    c->is_final = true;
    if (strstr(text, "truncated file"))
        SEC_PRINT(c->text, "the file is truncated: it has %lld bytes, and should have %lld",
                  number_after(text, " eof = ") + number_after(text, "base_addr = "),
                  number_after(text, "stored_eof = "));
    else if (strstr(text, "checksum") || strstr(text, "Fletcher32"))
        SEC_PRINT(c->text, "the file is damaged: one of its HDF5 checksums does not match");
    else if (strstr(text, "error message = '"))
        SEC_PRINT(c->text, "%.*s", (int)strcspn(strstr(text, "error message = '") + 17, "'"),
                  strstr(text, "error message = '") + 17);
    else
        SEC_PRINT(c->text, "HDF5 says: %.*s", (int)strcspn(text, "\n"), text), c->is_final = strstr(text, "filter '");
    return 0;
}

int sec_h5_fail(void) {
    cause c = {"the HDF5 library failed", false};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, look_at, &c);
    return SEC_FAIL("%s", c.text);
}
