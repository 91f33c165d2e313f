/* Sums arrays over a rank's devices with the runtime's all-reduce, and over ranks with MPI. */
#include "train/state/allreduce.h"

#include <stdlib.h>

bool sec_allreduce_is_needed(const sec_allreduce *allreduce) {
    return allreduce->replicas * allreduce->ranks->size > 1;
}

int sec_allreduce_begin(sec_allreduce *allreduce, const sec_replicated_array *array) {
    if (!sec_allreduce_is_needed(allreduce)) return 0;

    sec_reduce_operand operands[SEC_MAX_DEVICES];
    for (int r = 0; r < allreduce->replicas; r++) {
        sec_device *device = &allreduce->device[r];
        operands[r] = (sec_reduce_operand){.stream = device->transfer, .data = array->data[r]};
        SEC_TRY(sec_device_order(device, device->stream, device->transfer));
    }

    if (allreduce->ranks->size > 1) {
        allreduce->pending[allreduce->pending_count] = *array;
        allreduce->pending_count++;
    }

    const sec_runtime *runtime = allreduce->device[0].backend->runtime;
    return runtime->all_reduce(operands, allreduce->replicas, allreduce->dtype, array->count);
}

/* Copies on a device's transfer stream, and so after the sums that are under way there, and waits for that. */
static int copy_after_sums(const sec_device *device, void *to, const void *from, size_t bytes) {
    const sec_runtime *runtime = device->backend->runtime;
    SEC_TRY(runtime->copy(device->transfer, to, from, bytes));
    return runtime->finish(device->transfer);
}

static int sum_through_host(const sec_allreduce *allreduce, const sec_replicated_array *array, void *on_host,
                            size_t bytes) {
    SEC_TRY(copy_after_sums(&allreduce->device[0], on_host, array->data[0], bytes));
    SEC_TRY(sec_ranks_sum(allreduce->ranks, on_host, allreduce->dtype, array->count));

    for (int r = 0; r < allreduce->replicas; r++)
        SEC_TRY(copy_after_sums(&allreduce->device[r], array->data[r], on_host, bytes));
    return 0;
}

static int sum_across_ranks(const sec_allreduce *allreduce, const sec_replicated_array *array) {
    const size_t bytes = (size_t)(array->count * sec_dtype(allreduce->dtype)->size);
    void *on_host = malloc(bytes);
    if (!on_host) return SEC_FAIL("out of memory");

    const int status = sum_through_host(allreduce, array, on_host, bytes);
    free(on_host);
    return status;
}

int sec_allreduce_across_ranks(sec_allreduce *allreduce) {
    const int count = allreduce->pending_count;
    allreduce->pending_count = 0;

    for (int k = 0; k < count; k++) SEC_TRY(sum_across_ranks(allreduce, &allreduce->pending[k]));
    return 0;
}

int sec_allreduce_end(sec_allreduce *allreduce) {
    if (!sec_allreduce_is_needed(allreduce)) return 0;
    SEC_TRY(sec_allreduce_across_ranks(allreduce));

    for (int r = 0; r < allreduce->replicas; r++) {
        sec_device *device = &allreduce->device[r];
        SEC_TRY(sec_device_order(device, device->transfer, device->stream));
    }
    return 0;
}
