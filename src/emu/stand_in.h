/* What a stand-in for a library such as cuBLAS needs, in order to compute on the host in the emulator's streams. Only
 * Secant's tests have such stand-ins. */
#ifndef SEC_EMU_STAND_IN_H
#define SEC_EMU_STAND_IN_H

#include <stddef.h>

/* Returns the host's pointer to some bytes that lie in one allocation of a GPU, or NULL. */
void *secant_emu_bytes(const void *data, size_t bytes, int gpu);

/* Returns the GPU of a stream, or -1. */
int secant_emu_stream_gpu(void *stream);

/* Enqueues work that stands in several streams at once. `run` returns NULL, or a rule that has been broken, which is
 * then a fault. `release` is called once, when the context is no longer needed. */
int secant_emu_enqueue(void *const *streams, int count, const char *(*run)(void *context),
                       void (*release)(void *context), void *context);

#endif
