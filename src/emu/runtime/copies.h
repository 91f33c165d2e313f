/* The runtime's functions that copy and fill memory. Each pointer says for itself where it is. */
#ifndef SEC_EMU_RUNTIME_COPIES_H
#define SEC_EMU_RUNTIME_COPIES_H

#include "emu/runtime/cuda.h"

enum { EMU_HOST_TO_HOST, EMU_HOST_TO_DEVICE, EMU_DEVICE_TO_HOST, EMU_DEVICE_TO_DEVICE, EMU_ANY_DIRECTION };

EMU_EXPORT emu_error cudaMemcpy(void *to, const void *from, size_t bytes, int direction);
EMU_EXPORT emu_error cudaMemcpyAsync(void *to, const void *from, size_t bytes, int direction, emu_stream *stream);
EMU_EXPORT emu_error cudaMemsetAsync(void *data, int byte, size_t bytes, emu_stream *stream);

#endif
