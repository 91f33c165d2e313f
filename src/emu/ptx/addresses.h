/* The addresses that emulated code sees.
 *
 * None of them is valid on the host, so host code that follows a device's pointer crashes, as it would beside a GPU.
 * Each allocation and each shared array lies in the middle of a wide slot of its own. So an access that misses it is
 * caught however far off it is, and is known to have been meant for it. */
#ifndef SEC_EMU_PTX_ADDRESSES_H
#define SEC_EMU_PTX_ADDRESSES_H

#include <stdint.h>

/* The upper bits of a generic address say which kind of memory it is in. */
typedef enum {
    EMU_HOST_WINDOW,
    EMU_GLOBAL_WINDOW,
    EMU_SHARED_WINDOW,
    EMU_LOCAL_WINDOW,
    EMU_PARAMETER_WINDOW, /* of the kernel; those of other functions lie in local memory */
    EMU_CODE_WINDOW       /* a function's address is its position in its module */
} emu_window;

enum {
    EMU_WINDOW_BITS = 52,
    EMU_GLOBAL_SLOT_BITS = 36,
    EMU_SHARED_SLOT_BITS = 20,

    EMU_GLOBAL_SLOTS = 1 << (EMU_WINDOW_BITS - EMU_GLOBAL_SLOT_BITS),
    EMU_SHARED_SLOTS = 1 << (32 - EMU_SHARED_SLOT_BITS),

    /* Slot 0 has the null pointer. */
    EMU_DYNAMIC_SHARED_SLOT = 1,
    EMU_RESERVED_SHARED_SLOT = 2, /* what the driver sets aside in each block, and cooperative groups uses */
    EMU_FIRST_STATIC_SHARED_SLOT = 3,

    /* Where a thread's stack begins in local memory. */
    EMU_STACK_ADDRESS = 1 << 24
};

static inline uint64_t emu_window_start(emu_window window) {
    return (uint64_t)window << EMU_WINDOW_BITS;
}

static inline emu_window emu_window_of(uint64_t address) {
    return (emu_window)(address >> EMU_WINDOW_BITS);
}

/* Returns the middle of a slot. */
static inline uint64_t emu_slot_address(int64_t slot, int slot_bits) {
    return (uint64_t)(2 * slot + 1) << (slot_bits - 1);
}

#endif
