/* What the checker and the module secant-emu.so, which emulates a GPU, know of each other. */
#ifndef SEC_DEVICE_EMULATOR_H
#define SEC_DEVICE_EMULATOR_H

#include "device/backend.h"

typedef enum {
    SEC_EMULATOR_IS_SILENT,
    SEC_EMULATOR_REFUSED, /* a call broke a rule of CUDA's. The caller got an error, and may have dealt with it */
    SEC_EMULATOR_FOUND,   /* device code is at fault. All later calls fail */
    SEC_EMULATOR_GAVE_UP  /* the code needs something that the emulator lacks. All later calls fail */
} sec_emulator_outcome;

enum { SEC_NO_TAG = -1, SEC_SOURCE_SIZE = 256, SEC_EMULATOR_TEXT_SIZE = 400 };

/* Why a call or a kernel did not end well. It is plain data, which the Python package reads too. */
typedef struct {
    int32_t outcome; /* a sec_emulator_outcome */
    int32_t tag;     /* of the tensor that was accessed, or SEC_NO_TAG */
    int64_t element; /* of that tensor, counted in memory from its first; -1 for an access outside it */
    char diagnosis[32];
    char what[SEC_EMULATOR_TEXT_SIZE]; /* follows the name of a pass, as "reads 1 element past the end of x" does */
    char why[SEC_EMULATOR_TEXT_SIZE];
    char source[2][SEC_SOURCE_SIZE]; /* as "PATH:LINE", or empty. A race has two */
} sec_emulator_report;

/* What the emulator has noticed that is no fault. Each is a line, or empty. */
typedef struct {
    char warning[SEC_EMULATOR_TEXT_SIZE];
    char coarse_instruction[SEC_EMULATOR_TEXT_SIZE]; /* one that ran, and may explain a wrong value */
} sec_emulator_remarks;

/* A tensor whose bounds the emulator is to know. */
typedef struct {
    void *data;
    uint64_t bytes;
    const char *name;
    int32_t item_bytes;
    int32_t tag;
    int32_t is_read_only;
} sec_emulated_tensor;

/* Who hears what happens during a call of a kernel. */
typedef struct {
    /* This is called at once, since much host code ends the process at the first CUDA error. */
    void (*on_report)(void *context, const sec_emulator_report *report);
    void (*on_progress)(void *context); /* after each block */
    void *context;
    double block_seconds; /* a block that runs for longer has hung; 0 for no limit */
} sec_emulator_watcher;

typedef struct sec_emulator {
    const sec_backend *backend;

    /* Takes an address in a plug-in that was loaded with lazy binding. Fails unless its CUDA runtime is the emulator.
     * After this, its calls of the CUDA functions that the emulator lacks are reported. */
    int (*adopt)(const void *address);

    /* Gives a tensor in device memory a second address, through which nothing else can be reached, and which lasts as
     * long as the memory. If `view` is such an address already, this only updates what is known of the tensor. */
    int (*view)(const sec_emulated_tensor *tensor, void **view);

    /* Starts to report to a watcher. NULL stops that, and makes the device usable again after a fault. */
    void (*watch)(const sec_emulator_watcher *watcher);

    /* Gives the remarks on all launches since the last call of this. */
    void (*take_remarks)(sec_emulator_remarks *remarks);
} sec_emulator;

/* The program's functions, which the module cannot link against. */
typedef struct {
    void (*set_message)(const char *format, ...);
    int (*kernel_status)(int code);
} sec_emulator_host;

/* The type of the module's function secant_emu_link. It returns NULL unless `version` is the module's own. */
typedef const sec_emulator *(*sec_emulator_link)(const char *version, const sec_emulator_host *host);

#endif
