#include "store/pickle/machine.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 1 << 12, LARGEST_BLOCK_BYTES = 1 << 20, ALIGNMENT = 8 };

void sec_pickle_machine_close(sec_pickle_machine *machine) {
    free(machine->stack);
    free(machine->memo);
}

int sec_pickle_fail(const sec_pickle_machine *machine, const char *reason) {
    return SEC_FAIL("its pickle is damaged near byte %lld: %s", (long long)machine->stream->position, reason);
}

static int spend(sec_pickle_machine *machine, int64_t bytes) {
    machine->used_bytes += bytes;
    if (machine->used_bytes <= SEC_PICKLE_MOST_BYTES) return 0;
    return SEC_FAIL("its pickle is too large: its objects, apart from tensors and arrays, take over %d MiB",
                    SEC_PICKLE_MOST_BYTES >> 20);
}

void *sec_pickle_allocate(sec_pickle_machine *machine, int64_t size) {
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (spend(machine, size)) return NULL;

    if (size > machine->spare_bytes) {
        const int64_t usual = SEC_MIN(FIRST_BLOCK_BYTES + machine->used_bytes, LARGEST_BLOCK_BYTES);
        machine->spare_bytes = SEC_MAX(size, usual);
        machine->spare = SEC_NEW(machine->pool, char, machine->spare_bytes);
        if (!machine->spare) return NULL;
    }

    void *memory = machine->spare;
    machine->spare += size;
    machine->spare_bytes -= size;
    return memory;
}

/* The room doubles whenever the count is 0 or a power of two, as in sec_grow. */
int sec_pickle_append(sec_pickle_machine *machine, sec_py_items *items, sec_py_value value) {
    const int64_t count = items->count;
    if ((count & (count - 1)) == 0) {
        sec_py_value *larger = sec_pickle_allocate(machine, SEC_MAX(2 * count, 1) * (int64_t)sizeof value);
        if (!larger) return SEC_FAILED;
        if (count > 0) memcpy(larger, items->item, (size_t)count * sizeof value);
        items->item = larger;
    }

    items->item[count] = value;
    items->count++;
    return 0;
}

int sec_pickle_push(sec_pickle_machine *machine, sec_py_value value) {
    if (machine->depth == machine->stack_capacity) {
        SEC_TRY(spend(machine, 2 * sizeof value));
        SEC_TRY(sec_grow(&machine->stack, machine->stack_capacity, sizeof value));
        machine->stack_capacity++;
    }

    machine->stack[machine->depth] = value;
    machine->depth++;
    return 0;
}

static int64_t floor_of(const sec_pickle_machine *machine) {
    const sec_py_items *marks = &machine->marks;
    return marks->count > 0 ? marks->item[marks->count - 1].integer : 0;
}

int sec_pickle_require(const sec_pickle_machine *machine, int64_t count) {
    return machine->depth - floor_of(machine) >= count ? 0 : sec_pickle_fail(machine, "an opcode lacks its operands");
}

int sec_pickle_close_mark(sec_pickle_machine *machine, int64_t *count) {
    *count = machine->depth - floor_of(machine);
    if (machine->marks.count == 0) return sec_pickle_fail(machine, "an opcode lacks its mark");

    machine->marks.count--;
    return 0;
}

int sec_pickle_memoise(sec_pickle_machine *machine, uint64_t key) {
    SEC_TRY(sec_pickle_require(machine, 1));

    while ((uint64_t)machine->memo_count <= key) {
        SEC_TRY(spend(machine, 2 * sizeof *machine->memo));
        SEC_TRY(sec_grow(&machine->memo, machine->memo_count, sizeof *machine->memo));
        machine->memo[machine->memo_count] = (sec_py_value){0};
        machine->memo_count++;
    }

    machine->memo[key] = machine->stack[machine->depth - 1];
    return 0;
}
