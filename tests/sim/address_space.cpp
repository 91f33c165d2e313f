/* Keeps each GPU's memory closed to all others with mprotect, and catches the faults of device code. */
#include "address_space.h"

#include "device.h"

#include <csetjmp>
#include <csignal>
#include <sys/mman.h>

namespace sim {
namespace {

constexpr size_t RANGE_BYTES = size_t(1) << 35;

allocation_map gpu_allocations[MAX_GPUS];
size_t open_bytes[MAX_GPUS]; /* how much of each range can be touched */

sigjmp_buf fault_exit;
bool is_in_device_code;
struct sigaction earlier_handler;

/* Returns how much of a GPU's range its allocations reach into, in whole pages. */
size_t used_bytes(int gpu) {
    if (gpu_allocations[gpu].empty()) return 0;

    const auto &[address, bytes] = *gpu_allocations[gpu].rbegin();
    return round_up(address + bytes - uintptr_t(range_of(gpu)), PAGE_BYTES);
}

/* A fault outside device code is the host's: it happens again under the earlier handler. */
void on_fault(int signal) {
    if (is_in_device_code) siglongjmp(fault_exit, 1);
    sigaction(signal, &earlier_handler, nullptr);
}

bool install_fault_handler() {
    struct sigaction action = {};
    action.sa_handler = on_fault;
    action.sa_flags = SA_NODEFER;
    return sigaction(SIGSEGV, &action, &earlier_handler) == 0;
}

} // namespace

char *range_of(int gpu) {
    static void *all =
        mmap(nullptr, RANGE_BYTES * MAX_GPUS, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return static_cast<char *>(all) + gpu * RANGE_BYTES;
}

int gpu_with_range(uintptr_t address) {
    const uintptr_t offset = address - uintptr_t(range_of(0));
    return offset < RANGE_BYTES * MAX_GPUS ? int(offset / RANGE_BYTES) : -1;
}

allocation_map &allocations_of(int gpu) {
    return gpu_allocations[gpu];
}

bool contains(const allocation_map &allocations, const void *address, size_t bytes) {
    const auto following = allocations.upper_bound(uintptr_t(address));
    if (following == allocations.begin()) return false;

    const auto &[start, size] = *std::prev(following);
    return uintptr_t(address) + bytes <= start + size;
}

int owner(const void *address, size_t bytes) {
    const int gpu = gpu_with_range(uintptr_t(address));
    return gpu >= 0 && contains(gpu_allocations[gpu], address, bytes) ? gpu : -1;
}

/* Host memory cannot be closed to a kernel, so a word that points into it is taken for a pointer. msync fails unless
 * the page is mapped. */
bool is_foreign_pointer(uintptr_t word, int gpu) {
    if (gpu_with_range(word) >= 0) return gpu_with_range(word) != gpu;

    const bool looks_like_an_address = word >= uintptr_t(1) << 44 && word < uintptr_t(1) << 48;
    void *page = reinterpret_cast<void *>(word & ~uintptr_t(4095)); // NOLINT(performance-no-int-to-ptr)
    return looks_like_an_address && msync(page, 1, MS_ASYNC) == 0;
}

void open_memory_of(unsigned gpu_mask) {
    for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
        const size_t wanted = gpu_mask >> gpu & 1 ? used_bytes(gpu) : 0;
        if (wanted > open_bytes[gpu]) mprotect(range_of(gpu), wanted, PROT_READ | PROT_WRITE);
        if (wanted < open_bytes[gpu]) mprotect(range_of(gpu) + wanted, open_bytes[gpu] - wanted, PROT_NONE);
        open_bytes[gpu] = wanted;
    }
}

void run_catching_faults(const std::function<void()> &work) {
    static const bool has_handler = install_fault_handler();

    is_in_device_code = has_handler;
    if (sigsetjmp(fault_exit, 0))
        sticky_error = refuse(cudaErrorIllegalAddress, "device code touched memory that is not its GPU's");
    else
        work();
    is_in_device_code = false;
}

} // namespace sim
