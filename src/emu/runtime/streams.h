/* The runtime's functions for streams and events. Those that the module itself calls are declared here. */
#ifndef SEC_EMU_RUNTIME_STREAMS_H
#define SEC_EMU_RUNTIME_STREAMS_H

#include "emu/runtime/cuda.h"

EMU_EXPORT emu_error cudaStreamCreateWithFlags(emu_stream **stream, unsigned flags);
EMU_EXPORT emu_error cudaStreamDestroy(emu_stream *handle);
EMU_EXPORT emu_error cudaStreamSynchronize(emu_stream *handle);
EMU_EXPORT emu_error cudaDeviceSynchronize(void);

EMU_EXPORT emu_error cudaEventCreate(emu_event **event);
EMU_EXPORT emu_error cudaEventDestroy(emu_event *event);
EMU_EXPORT emu_error cudaEventRecord(emu_event *event, emu_stream *handle);
EMU_EXPORT emu_error cudaStreamWaitEvent(emu_stream *handle, emu_event *event, unsigned flags);

#endif
