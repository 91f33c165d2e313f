/* A rig's buffers on a device with memory of its own. Each goes there whole, with its red zones, before a call, and
 * comes back after it, so that the rest of the checker sees host memory only. */
#include "verify/exec/harness.h"

static size_t size_of(const sec_buffer *buffer) { return (size_t)(buffer->end - buffer->begin); }

static void point(sec_harness *rig, bool at_device) {
    for (int b = 0; b < rig->buffers; b++) {
        const sec_buffer *buffer = &rig->buffer[b];
        char *from = at_device ? buffer->begin : buffer->mirror, *to = at_device ? buffer->mirror : buffer->begin;
        if (buffer->tensor) buffer->tensor->data = to + ((char *)buffer->tensor->data - from);
    }
    sec_harness_share_partners(rig);
}

/* Outside careful calls the workspace stays where it is, and only what a call may write comes back. */
static int move(sec_harness *rig, bool backward, bool inward) {
    for (int b = 0; b < rig->buffers - !rig->careful; b++) {
        sec_buffer *buffer = &rig->buffer[b];
        if (!buffer->tensor) continue;
        if (!rig->careful && !(inward ? backward || b < rig->tensors : sec_harness_may_write(rig, b, backward))) continue;
        SEC_TRY(sec_device_copy(rig->launch.device, inward ? buffer->mirror : buffer->begin,
                                inward ? buffer->begin : buffer->mirror, size_of(buffer)));
    }
    return sec_device_finish(rig->launch.device);
}

int sec_harness_call_mirrored(sec_harness *rig, bool backward) {
    for (sec_buffer *buffer = rig->buffer; buffer < rig->buffer + rig->buffers; buffer++)
        if (buffer->tensor && !buffer->mirror)
            SEC_TRY(sec_memory_alloc(&rig->memory, size_of(buffer), (void **)&buffer->mirror));
    SEC_TRY(move(rig, backward, true));
    point(rig, true);
    const int status = sec_harness_launch(rig, backward);
    point(rig, false);
    return status ? status : move(rig, backward, false);
}
