#include "verify/exec/device_copies.h"

static bool is_needed_before(const sec_call_buffer *buffer, sec_pass pass) {
    if (buffer->role == SEC_WORKSPACE_BUFFER) return false;
    return pass == SEC_BACKWARD_PASS || buffer->role == SEC_IN_BUFFER || buffer->role == SEC_OUT_BUFFER;
}

static bool is_needed_after(const sec_call_buffers *buffers, const sec_call_buffer *buffer, sec_pass pass) {
    return buffer->role != SEC_WORKSPACE_BUFFER && sec_pass_may_write(buffers, buffer, pass);
}

static int allocate_copies(sec_call_buffers *buffers, sec_memory *memory) {
    for (int b = 0; b < buffers->count; b++) {
        sec_call_buffer *buffer = &buffers->all[b];
        if (sec_call_buffer_is_used(buffer) && !buffer->device_copy)
            SEC_TRY(sec_memory_alloc(memory, sec_buffer_size(&buffer->memory), &buffer->device_copy));
    }
    return 0;
}

int sec_copy_to_device(sec_call_buffers *buffers, sec_memory *memory, sec_pass pass, sec_copy_scope scope) {
    sec_device *device = buffers->launch->device;
    SEC_TRY(allocate_copies(buffers, memory));

    for (int b = 0; b < buffers->count; b++) {
        const sec_call_buffer *buffer = &buffers->all[b];
        if (!sec_call_buffer_is_used(buffer)) continue;
        if (scope == SEC_COPY_ALL || is_needed_before(buffer, pass))
            SEC_TRY(
                sec_device_copy(device, buffer->device_copy, buffer->memory.begin, sec_buffer_size(&buffer->memory)));
    }
    return sec_device_finish(device);
}

int sec_copy_from_device(sec_call_buffers *buffers, sec_pass pass, sec_copy_scope scope) {
    sec_device *device = buffers->launch->device;
    for (int b = 0; b < buffers->count; b++) {
        const sec_call_buffer *buffer = &buffers->all[b];
        if (!sec_call_buffer_is_used(buffer)) continue;
        if (scope == SEC_COPY_ALL || is_needed_after(buffers, buffer, pass))
            SEC_TRY(
                sec_device_copy(device, buffer->memory.begin, buffer->device_copy, sec_buffer_size(&buffer->memory)));
    }
    return sec_device_finish(device);
}
