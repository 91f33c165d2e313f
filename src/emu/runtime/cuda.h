/* The types and the numbers of the CUDA runtime's interface. They are restated here, so that the emulator builds where
 * the toolkit is not installed. tests/emu_runtime.cu holds them to the toolkit's headers. */
#ifndef SEC_EMU_RUNTIME_CUDA_H
#define SEC_EMU_RUNTIME_CUDA_H

#include <stddef.h>
#include <stdint.h>

/* Marks a function that is called from outside the module. */
#define EMU_EXPORT __attribute__((visibility("default")))

typedef enum {
    EMU_SUCCESS = 0,
    EMU_INVALID_VALUE = 1,
    EMU_OUT_OF_MEMORY = 2,
    EMU_INVALID_CONFIGURATION = 9,
    EMU_INVALID_SYMBOL = 13,
    EMU_INVALID_DEVICE_FUNCTION = 98,
    EMU_NO_DEVICE = 100,
    EMU_INVALID_DEVICE = 101,
    EMU_INVALID_HANDLE = 400,
    EMU_ILLEGAL_STATE = 401,
    EMU_NOT_READY = 600,
    EMU_OUT_OF_RESOURCES = 701,
    EMU_LAUNCH_FAILURE = 719,
    EMU_COOPERATIVE_LAUNCH_TOO_LARGE = 720,
    EMU_NOT_SUPPORTED = 801,
    EMU_CAPTURE_UNSUPPORTED = 900,
    EMU_CAPTURE_UNJOINED = 904,
    EMU_CAPTURE_ISOLATION = 905
} emu_error;

enum { EMU_CUDA_VERSION = 13000, EMU_MOST_GPUS = 8, EMU_STREAM_NON_BLOCKING = 1 };

typedef struct {
    unsigned x;
    unsigned y;
    unsigned z;
} emu_dim3;

typedef struct emu_stream emu_stream;
typedef struct emu_event emu_event;

#endif
