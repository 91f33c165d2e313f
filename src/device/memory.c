/* Keeps a list of allocations from a device's runtime. */
#include "device/memory.h"

#include "core/pool.h"
#include "core/text.h"

#include <stdlib.h>

static int allocate(sec_memory *memory, size_t bytes, sec_place place, void **data) {
    sec_device *device = memory->device;
    SEC_TRY(sec_grow(&memory->blocks, memory->count, sizeof *memory->blocks));
    SEC_TRY(device->backend->runtime->alloc(device, bytes, place, data));

    memory->blocks[memory->count++] = (sec_allocation){.data = *data, .place = place};
    return 0;
}

int sec_memory_alloc(sec_memory *memory, size_t bytes, void **data) {
    sec_device *device = memory->device;
    SEC_TRY(allocate(memory, bytes, SEC_ON_DEVICE, data));
    return device->backend->runtime->clear(device->stream, *data, bytes);
}

int sec_memory_alloc_host(sec_memory *memory, size_t bytes, void **data) {
    SEC_TRY(allocate(memory, bytes, SEC_ON_HOST, data));
    memset(*data, 0, bytes);
    return 0;
}

/* Waits for both streams of a device. The caller may be cleaning up after a failure, so the message of that failure
 * outlasts any from the streams. */
static void finish_keeping_message(sec_device *device) {
    char message[SEC_MESSAGE_SIZE];
    SEC_PRINT(message, "%s", sec_message());

    const int stream_status = device->backend->runtime->finish(device->stream);
    const int transfer_status = device->backend->runtime->finish(device->transfer);
    if (stream_status || transfer_status) sec_set_message("%s", message);
}

void sec_memory_free(sec_memory *memory) {
    sec_device *device = memory->device;
    if (memory->count > 0) finish_keeping_message(device);

    for (int64_t k = memory->count - 1; k >= 0; k--)
        device->backend->runtime->release(device, memory->blocks[k].place, memory->blocks[k].data);

    free(memory->blocks);
    memory->blocks = NULL;
    memory->count = 0;
}
