/* The memory of the simulated GPUs. Each has a range of addresses of its own, closed to the host and to the others. */
#ifndef SEC_SIM_ADDRESS_SPACE_H
#define SEC_SIM_ADDRESS_SPACE_H

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>

namespace sim {

/* The size of each allocation, by its address. */
using allocation_map = std::map<uintptr_t, size_t>;

/* Memory is opened and closed in units of this, which is a multiple of any machine's page. */
constexpr size_t PAGE_BYTES = 1 << 16;

inline size_t round_up(size_t count, size_t multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

/* Returns the start of a GPU's range. */
char *range_of(int gpu);

/* Returns the GPU in whose range an address lies, or -1. */
int gpu_with_range(uintptr_t address);

/* Returns a GPU's allocations. */
allocation_map &allocations_of(int gpu);

/* Tells whether some bytes lie within one allocation. */
bool contains(const allocation_map &allocations, const void *address, size_t bytes);

/* Returns the GPU that has all these bytes in one allocation, or -1. */
int owner(const void *address, size_t bytes = 1);

/* Tells whether a word among a kernel's arguments points to the host, or to another GPU than the kernel's. */
bool is_foreign_pointer(uintptr_t word, int gpu);

/* Opens the memory of the GPUs whose bits are set, and closes that of the others, so that touching it faults. */
void open_memory_of(unsigned gpu_mask);

/* Runs work as device code: a segmentation fault in it becomes the sticky error, as on a GPU. */
void run_catching_faults(const std::function<void()> &work);

} // namespace sim

#endif
