/* Runs a kernel: its blocks one after another and each block's threads as fibers, both in shuffled order. A thread
 * runs until it ends or has to wait, so what a missing barrier allows does happen. */
#include "address_space.h"
#include "device.h"
#include "streams.h"

#include <csetjmp>
#include <link.h>
#include <map>
#include <numeric>
#include <ucontext.h>

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;

namespace sim {
namespace {

enum { MAX_BLOCK_THREADS = 1024, FIBER_STACK_BYTES = 1 << 16 };

/* A fiber runs one GPU thread after another. It is made with makecontext and switched with _longjmp, which is
 * faster. */
struct fiber {
    jmp_buf resume_point;
};

/* The threads of a block that wait in __syncthreads. */
struct block_barrier {
    std::vector<int> waiting;
    unsigned live_threads;
};

/* The lanes of a warp that wait in a shuffle or a vote. */
struct warp_exchange {
    std::vector<int> waiting;
    unsigned live_lanes;  /* a bit for each */
    unsigned named_lanes; /* the mask that they gave */
    uint64_t offered[WARP_LANES];
    uint64_t received[WARP_LANES];
};

fiber host_fiber;
std::vector<fiber *> idle_fibers;
fiber *fiber_being_made;
ucontext_t fiber_maker;

/* The running block. Its threads are numbered as CUDA numbers them for warps. */
const std::function<void()> *kernel_body;
uint3 index_of_thread[MAX_BLOCK_THREADS];
fiber *fiber_of_thread[MAX_BLOCK_THREADS]; /* NULL until the thread starts */
std::vector<int> ready_threads;
int running_thread;
block_barrier barrier;
warp_exchange warps[MAX_BLOCK_THREADS / WARP_LANES];

warp_exchange &running_warp() {
    return warps[running_thread / WARP_LANES];
}

__attribute__((noinline)) void switch_fiber(fiber *from, fiber *to) {
    if (from == to) return;
    if (_setjmp(from->resume_point) == 0) _longjmp(to->resume_point, 1);
}

void fiber_main();

fiber *take_idle_fiber() {
    if (idle_fibers.empty()) {
        ucontext_t start;
        getcontext(&start);
        start.uc_stack = {new char[FIBER_STACK_BYTES], 0, FIBER_STACK_BYTES};
        fiber_being_made = new fiber;
        idle_fibers.push_back(fiber_being_made);
        makecontext(&start, fiber_main, 0);
        swapcontext(&fiber_maker, &start);
    }

    fiber *taken = idle_fibers.back();
    idle_fibers.pop_back();
    return taken;
}

/* Makes a random ready thread the running one, and returns its fiber, or the host's if none is ready. A thread that
 * has not started yet gets `spare` if there is one, so a kernel that never waits needs no switch. */
fiber *choose_next_thread(fiber *spare) {
    if (ready_threads.empty()) return &host_fiber;

    std::swap(ready_threads[random_below(ready_threads.size())], ready_threads.back());
    running_thread = ready_threads.back();
    ready_threads.pop_back();
    threadIdx = index_of_thread[running_thread];

    if (!fiber_of_thread[running_thread]) fiber_of_thread[running_thread] = spare ? spare : take_idle_fiber();
    return fiber_of_thread[running_thread];
}

void make_ready(std::vector<int> &waiting) {
    ready_threads.insert(ready_threads.end(), waiting.begin(), waiting.end());
    waiting.clear();
}

/* Lets the barrier and the running warp's exchange go on, if all their threads have come. Threads that have ended are
 * not waited for, and what is read from their lanes is poison. */
void release_complete_waits() {
    if (!barrier.waiting.empty() && barrier.waiting.size() == barrier.live_threads) make_ready(barrier.waiting);

    warp_exchange &warp = running_warp();
    const unsigned expected_lanes = warp.named_lanes & warp.live_lanes;
    if (warp.waiting.empty() || int(warp.waiting.size()) != __builtin_popcount(expected_lanes)) return;

    for (int lane = 0; lane < WARP_LANES; lane++)
        warp.received[lane] = expected_lanes >> lane & 1 ? warp.offered[lane] : ~uint64_t(0);
    make_ready(warp.waiting);
}

/* A new fiber first notes where to resume, and returns to its maker. */
void fiber_main() {
    fiber *const self = fiber_being_made;
    if (_setjmp(self->resume_point) == 0) setcontext(&fiber_maker);

    for (;;) {
        (*kernel_body)();

        barrier.live_threads--;
        running_warp().live_lanes &= ~(1U << warp_lane());
        release_complete_waits();

        fiber *next = choose_next_thread(self);
        if (next != self) {
            idle_fibers.push_back(self);
            switch_fiber(self, next);
        }
    }
}

/* Puts the running thread among those that wait, and returns when it has been released. */
void wait_among(std::vector<int> &waiting) {
    fiber *self = fiber_of_thread[running_thread];
    waiting.push_back(running_thread);
    release_complete_waits();
    switch_fiber(self, choose_next_thread(nullptr));
}

struct byte_range {
    char *begin;
    size_t size;
};

/* For dl_iterate_phdr: if a module's thread-local block holds the start of a byte_range, widens it to that block. */
int widen_to_thread_local_block(dl_phdr_info *module, size_t, void *argument) {
    byte_range &range = *static_cast<byte_range *>(argument);
    char *block = static_cast<char *>(module->dlpi_tls_data);
    if (!block) return 0;

    for (int k = 0; k < module->dlpi_phnum; k++) {
        const size_t size = module->dlpi_phdr[k].p_memsz;
        if (module->dlpi_phdr[k].p_type == PT_TLS && range.begin >= block && range.begin < block + size) {
            range = {block, size};
            return 1;
        }
    }
    return 0;
}

/* Returns the shared memory of a kernel, which is the thread-local block of the library that it is in. */
byte_range shared_memory_of(thread_local_probe probe) {
    static std::map<thread_local_probe, byte_range> known;
    if (!known.count(probe)) {
        known[probe] = {static_cast<char *>(probe()), 0};
        dl_iterate_phdr(widen_to_thread_local_block, &known[probe]);
    }
    return known[probe];
}

/* Returns the x, y and z of the element with a flat index in a grid or a block. */
uint3 unflatten(unsigned index, dim3 shape) {
    return {index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y};
}

void run_block(unsigned threads) {
    barrier.live_threads = threads;
    for (unsigned thread = 0; thread < threads; thread++) {
        ready_threads.push_back(int(thread));
        fiber_of_thread[thread] = nullptr;
    }
    for (unsigned first = 0; first < threads; first += WARP_LANES)
        warps[first / WARP_LANES].live_lanes = threads - first >= WARP_LANES ? ~0U : (1U << (threads - first)) - 1;

    switch_fiber(&host_fiber, choose_next_thread(nullptr));
    if (barrier.live_threads > 0)
        sticky_error = refuse(cudaErrorLaunchFailure, "threads wait for each other in different places");
}

void run_grid(dim3 grid, dim3 block, const std::function<void()> &body, thread_local_probe probe) {
    const byte_range shared_memory = shared_memory_of(probe);
    const unsigned threads = block.x * block.y * block.z;
    gridDim = grid;
    blockDim = block;
    kernel_body = &body;
    for (unsigned thread = 0; thread < threads; thread++) index_of_thread[thread] = unflatten(thread, block);

    std::vector<unsigned> remaining(size_t(grid.x) * grid.y * grid.z);
    std::iota(remaining.begin(), remaining.end(), 0);
    while (!remaining.empty()) {
        std::swap(remaining[random_below(remaining.size())], remaining.back());
        blockIdx = unflatten(remaining.back(), grid);
        remaining.pop_back();

        memset(shared_memory.begin, 0xff, shared_memory.size);
        run_block(threads);
        if (sticky_error) return;
    }
}

bool is_valid_shape(dim3 grid, dim3 block) {
    const bool is_empty = !grid.x || !grid.y || !grid.z || !block.x || !block.y || !block.z;
    const bool grid_fits = grid.x <= INT32_MAX && grid.y <= UINT16_MAX && grid.z <= UINT16_MAX;
    const bool block_fits = uint64_t(block.x) * block.y * block.z <= MAX_BLOCK_THREADS;
    return !is_empty && grid_fits && block_fits;
}

} // namespace

int warp_lane() {
    return running_thread % WARP_LANES;
}

const uint64_t *exchange_in_warp(unsigned mask, uint64_t value) {
    warp_exchange &warp = running_warp();
    warp.named_lanes = mask;
    warp.offered[warp_lane()] = value;
    wait_among(warp.waiting);
    return warp.received;
}

cudaError_t launch(const cudaLaunchConfig_t &config, std::function<void()> body,
                   const std::vector<uintptr_t> &argument_words, thread_local_probe probe) {
    const dim3 grid = config.gridDim;
    const dim3 block = config.blockDim;
    if (!is_valid_shape(grid, block) || config.dynamicSmemBytes)
        return refuse(cudaErrorInvalidConfiguration,
                      "a launch has an empty or too large shape, or dynamic shared memory");
    if (gpu_of(config.stream) != current_gpu)
        return refuse(cudaErrorInvalidResourceHandle, "a launch on a stream that is not the current GPU's");

    /* As on hardware, a bad pointer shows only when the kernel runs. */
    for (uintptr_t word : argument_words) {
        if (!is_foreign_pointer(word, current_gpu)) continue;
        return enqueue(config.stream, 0, [] {
            sticky_error = refuse(cudaErrorIllegalAddress, "a kernel got a pointer to the host or to another GPU");
        });
    }

    return enqueue(config.stream, 1U << current_gpu,
                   [=, body = std::move(body)] { run_grid(grid, block, body, probe); });
}

} // namespace sim

void __syncthreads() {
    sim::wait_among(sim::barrier.waiting);
}
