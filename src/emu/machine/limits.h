/* The GPU that is emulated: an A100, of compute capability 8.0, but with fewer multiprocessors. */
#ifndef SEC_EMU_MACHINE_LIMITS_H
#define SEC_EMU_MACHINE_LIMITS_H

enum {
    EMU_ARCHITECTURE = 80,

    /* Kernels that size their grids by this then launch few threads, and go round their grid-stride loops. */
    EMU_MULTIPROCESSORS = 8,

    /* So many multiprocessors hold blocks that wait for each other. */
    EMU_MULTIPROCESSORS_OF_A100 = 108,

    EMU_MOST_BLOCK_THREADS = 1024,
    EMU_MOST_BLOCK_DEPTH = 64,
    EMU_MOST_GRID_WIDTH = 0x7fffffff,
    EMU_MOST_GRID_HEIGHT = 65535, /* and depth */
    EMU_MOST_PARAMETER_BYTES = 32764,
    EMU_BARRIERS = 16,

    EMU_MULTIPROCESSOR_THREADS = 2048,
    EMU_MULTIPROCESSOR_BLOCKS = 32,
    EMU_MULTIPROCESSOR_REGISTERS = 65536,
    EMU_MULTIPROCESSOR_SHARED_BYTES = 164 << 10,

    EMU_USUAL_SHARED_BYTES = 48 << 10, /* of a block, unless its kernel asks for more */
    EMU_MOST_SHARED_BYTES = 163 << 10,
    EMU_RESERVED_SHARED_BYTES = 1 << 10,
    EMU_CONSTANT_BYTES = 64 << 10,

    EMU_ALLOCATION_ALIGNMENT = 256,
    EMU_MOST_CALL_DEPTH = 256
};

#endif
