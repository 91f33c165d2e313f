/* Takes the place of the toolkit's header, so that the host compiler builds CUDA code for the simulator.
 * The simulator is test equipment: it shows that code keeps CUDA's rules, and nothing about speed. */
#ifndef SEC_SIM_CUDA_RUNTIME_H
#define SEC_SIM_CUDA_RUNTIME_H

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <math.h>
#include <tuple>
#include <utility>
#include <vector>

/* All GPU threads are fibers of one host thread. So a library's thread-local block serves as the shared memory of its
 * kernels, and can be poisoned whole. */
#undef __shared__
#define __shared__ static thread_local

#pragma GCC visibility push(default)

extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;
void __syncthreads();

namespace sim {

enum { WARP_LANES = 32 };

/* Returns an address in the thread-local block of the library that it is compiled into. */
using thread_local_probe = void *(*)();

/* Returns the running thread's lane in its warp. */
int warp_lane();

/* Waits for the lanes in `mask`, and returns the values that all the lanes gave. */
const uint64_t *exchange_in_warp(unsigned mask, uint64_t value);

/* Enqueues a kernel, of which each thread runs `body`. `argument_words` are searched for foreign pointers. */
cudaError_t launch(const cudaLaunchConfig_t &config, std::function<void()> body,
                   const std::vector<uintptr_t> &argument_words, thread_local_probe probe);

/* Takes dlopen's place in the GPU module. It finds the stand-ins, unless SECANT_SIM_HIDE names the library. */
extern "C" void *sim_dlopen(const char *name, int flags) noexcept;

} // namespace sim

#pragma GCC visibility pop

namespace sim {

static inline void *probe_thread_local_block() {
    static thread_local char marker;
    return &marker;
}

/* Returns the whole words of an argument. Its padding might look like a pointer, so a compiler that cannot clear that
 * returns none. */
template <class T> std::vector<uintptr_t> words_of([[maybe_unused]] T argument) {
    std::vector<uintptr_t> words;
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&argument);
    words.resize(sizeof argument / sizeof(uintptr_t));
    if (!words.empty()) memcpy(words.data(), &argument, words.size() * sizeof(uintptr_t));
#endif
    return words;
}

/* Returns the value that another lane gives. */
template <class T> T value_from_lane(unsigned mask, T value, int source_lane) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    memcpy(&value, &exchange_in_warp(mask, bits)[source_lane], sizeof value);
    return value;
}

} // namespace sim

template <class... P, class... A>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(P...), A... arguments) {
    const std::initializer_list<std::vector<uintptr_t>> by_argument = {sim::words_of<P>(arguments)...};
    std::vector<uintptr_t> words;
    for (const std::vector<uintptr_t> &some : by_argument)
        for (uintptr_t word : some) words.push_back(word);

    const auto body = [kernel, values = std::tuple<P...>(arguments...)] { std::apply(kernel, values); };
    return sim::launch(*config, body, words, sim::probe_thread_local_block);
}

/* tests/sim/nvcc turns a launch in triple brackets into  kernel % sim_launch(grid, block, bytes, stream)(arguments). */
struct sim_launch {
    cudaLaunchConfig_t config;

    sim_launch(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr)
        : config{grid, block, shared_bytes, stream, nullptr, 0} {}

    template <class... A> auto operator()(A... arguments) const {
        return std::make_pair(config, std::make_tuple(arguments...));
    }
};

template <class... P, class... A>
void operator%(void (*kernel)(P...), const std::pair<cudaLaunchConfig_t, std::tuple<A...>> &call) {
    std::apply([&](A... arguments) { cudaLaunchKernelEx(&call.first, kernel, arguments...); }, call.second);
}

template <class T> T __shfl_sync(unsigned mask, T x, int source_lane) {
    return sim::value_from_lane(mask, x, source_lane % sim::WARP_LANES);
}

template <class T> T __shfl_xor_sync(unsigned mask, T x, int lane_mask) {
    return sim::value_from_lane(mask, x, sim::warp_lane() ^ lane_mask);
}

template <class T> T __shfl_down_sync(unsigned mask, T x, int distance) {
    const int lane = sim::warp_lane();
    return sim::value_from_lane(mask, x, lane + distance < sim::WARP_LANES ? lane + distance : lane);
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
    const uint64_t *votes = sim::exchange_in_warp(mask, predicate != 0);
    unsigned ballot = 0;
    for (int lane = 0; lane < sim::WARP_LANES; lane++) ballot |= unsigned(votes[lane] == 1) << lane;
    return ballot;
}

inline int __ffs(int x) {
    return __builtin_ffs(x);
}

/* A fiber is never interrupted, so plain updates are atomic. Their order is that of the shuffled threads and blocks. */
template <class T> T atomicAdd(T *address, T x) {
    return std::exchange(*address, *address + x);
}

template <class T> T atomicMax(T *address, T x) {
    return std::exchange(*address, x > *address ? x : *address);
}

#endif
