#include "verify/exec/device_copies.h"

enum { ALIGNMENT = 256, MOST_STAGED_BYTES = 16 << 20 };

static bool is_needed_before(const sec_call_buffer *buffer, sec_pass pass) {
    if (buffer->role == SEC_WORKSPACE_BUFFER) return false;
    return pass == SEC_BACKWARD_PASS || buffer->role == SEC_IN_BUFFER || buffer->role == SEC_OUT_BUFFER;
}

static bool is_needed_after(const sec_call_buffers *buffers, const sec_call_buffer *buffer, sec_pass pass) {
    return buffer->role != SEC_WORKSPACE_BUFFER && sec_pass_may_write(buffers, buffer, pass);
}

static size_t room_for(const sec_call_buffer *buffer) {
    if (!sec_call_buffer_is_used(buffer)) return 0;
    return (sec_buffer_size(&buffer->memory) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static int allocate_copies(sec_call_buffers *buffers, sec_device_copies *copies) {
    size_t bytes = 0;
    for (int b = 0; b < buffers->count; b++) bytes += room_for(&buffers->all[b]);

    void *on_device = NULL;
    void *staging = NULL;
    SEC_TRY(sec_memory_alloc(&copies->memory, bytes, &on_device));
    if (bytes <= MOST_STAGED_BYTES) SEC_TRY(sec_memory_alloc_host(&copies->memory, bytes, &staging));
    copies->on_device = on_device;
    copies->staging = staging;

    char *next = copies->on_device;
    for (int b = 0; b < buffers->count; b++) {
        sec_call_buffer *buffer = &buffers->all[b];
        buffer->device_copy = next;
        buffer->device_elements = next + (buffer->memory.elements - buffer->memory.begin);
        next += room_for(buffer);
    }
    return 0;
}

static char *staged(const sec_device_copies *copies, const char *on_device) {
    return copies->staging + (on_device - copies->on_device);
}

/* The buffers that go to the device come first among them all, so the transfer overwrites no other. */
int sec_copy_to_device(sec_call_buffers *buffers, sec_device_copies *copies, sec_pass pass, sec_copy_scope scope) {
    sec_device *device = copies->memory.device;
    if (!copies->on_device) SEC_TRY(allocate_copies(buffers, copies));

    size_t staged_bytes = 0;
    for (int b = 0; b < buffers->count; b++) {
        const sec_call_buffer *buffer = &buffers->all[b];
        if (!sec_call_buffer_is_used(buffer) || (scope != SEC_COPY_ALL && !is_needed_before(buffer, pass))) continue;

        const size_t bytes = sec_buffer_size(&buffer->memory);
        if (!copies->staging) {
            SEC_TRY(sec_device_copy(device, buffer->device_copy, buffer->memory.begin, bytes));
            continue;
        }

        memcpy(staged(copies, buffer->device_copy), buffer->memory.begin, bytes);
        staged_bytes = (size_t)(buffer->device_copy - copies->on_device) + bytes;
    }
    return staged_bytes ? sec_device_copy(device, copies->on_device, copies->staging, staged_bytes) : 0;
}

static bool comes_back(const sec_call_buffers *buffers, const sec_call_buffer *buffer, sec_pass pass,
                       sec_copy_scope scope) {
    return sec_call_buffer_is_used(buffer) && (scope == SEC_COPY_ALL || is_needed_after(buffers, buffer, pass));
}

static int fetch_through_staging(sec_call_buffers *buffers, const sec_device_copies *copies, sec_pass pass,
                                 sec_copy_scope scope) {
    const char *first = NULL;
    const char *end = NULL;
    for (int b = 0; b < buffers->count; b++) {
        const sec_call_buffer *buffer = &buffers->all[b];
        if (!comes_back(buffers, buffer, pass, scope)) continue;

        if (!first) first = buffer->device_copy;
        end = buffer->device_copy + sec_buffer_size(&buffer->memory);
    }
    if (first) SEC_TRY(sec_device_copy(copies->memory.device, staged(copies, first), first, (size_t)(end - first)));
    return sec_device_finish(copies->memory.device);
}

int sec_copy_from_device(sec_call_buffers *buffers, const sec_device_copies *copies, sec_pass pass,
                         sec_copy_scope scope) {
    sec_device *device = copies->memory.device;
    if (copies->staging) SEC_TRY(fetch_through_staging(buffers, copies, pass, scope));

    for (int b = 0; b < buffers->count; b++) {
        const sec_call_buffer *buffer = &buffers->all[b];
        if (!comes_back(buffers, buffer, pass, scope)) continue;

        const size_t bytes = sec_buffer_size(&buffer->memory);
        if (copies->staging)
            memcpy(buffer->memory.begin, staged(copies, buffer->device_copy), bytes);
        else
            SEC_TRY(sec_device_copy(device, buffer->memory.begin, buffer->device_copy, bytes));
    }
    return copies->staging ? 0 : sec_device_finish(device);
}
