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

/* Threads are fibers of one host thread, so its thread-local block is the shared memory, which can be poisoned whole.
 */
#undef __shared__
#define __shared__ static thread_local

#pragma GCC visibility push(default)

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
void __syncthreads();

namespace sim {

/* Waits for the lanes in `mask`, and gives the values of all 32. */
const uint64_t *exchange(unsigned mask, uint64_t value);
int lane();

/* `words` are those of the arguments, in which pointers are looked for. `anchor` gives an address in the kernel's
 * thread-local block. */
cudaError_t launch(const cudaLaunchConfig_t &config, std::function<void()> body, const std::vector<uintptr_t> &words,
                   void *(*anchor)());

/* Finds the stand-ins, unless SECANT_SIM_HIDE names the library. */
extern "C" void *sim_dlopen(const char *name, int flags) noexcept;

} // namespace sim

#pragma GCC visibility pop

namespace sim {

static inline void *anchor() {
    static thread_local char place;
    return &place;
}

template <class T> void add_words(std::vector<uintptr_t> &words, T value) {
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&value);
    words.resize(words.size() + sizeof value / 8);
    memcpy(words.data() + words.size() - sizeof value / 8, &value, sizeof value / 8 * 8);
#else
    (void)words, (void)value;
#endif
}

template <class T> T from_lane(unsigned mask, T value, int source) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    memcpy(&value, &exchange(mask, bits)[source], sizeof value);
    return value;
}

} // namespace sim

template <class... P, class... A>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(P...), A... a) {
    std::vector<uintptr_t> words;
    (sim::add_words<P>(words, a), ...);
    return sim::launch(
        *config, [kernel, values = std::tuple<P...>(a...)] { std::apply(kernel, values); }, words, sim::anchor);
}

/* tests/sim/nvcc turns a launch in triple brackets into  kernel % sim_launch(grid, block, bytes, stream)(arguments). */
struct sim_launch {
    cudaLaunchConfig_t config;
    sim_launch(dim3 grid, dim3 block, size_t bytes = 0, cudaStream_t stream = nullptr)
        : config{grid, block, bytes, stream, nullptr, 0} {}
    template <class... A> auto operator()(A... a) const { return std::make_pair(config, std::make_tuple(a...)); }
};

template <class... P, class... A>
void operator%(void (*kernel)(P...), const std::pair<cudaLaunchConfig_t, std::tuple<A...>> &call) {
    std::apply([&](A... a) { cudaLaunchKernelEx(&call.first, kernel, a...); }, call.second);
}

template <class T> T __shfl_sync(unsigned mask, T x, int source) { return sim::from_lane(mask, x, source % 32); }
template <class T> T __shfl_xor_sync(unsigned mask, T x, int bits) {
    return sim::from_lane(mask, x, sim::lane() ^ bits);
}
template <class T> T __shfl_down_sync(unsigned mask, T x, int gap) {
    return sim::from_lane(mask, x, sim::lane() + gap < 32 ? sim::lane() + gap : sim::lane());
}

inline unsigned __ballot_sync(unsigned mask, int holds) {
    const uint64_t *votes = sim::exchange(mask, holds != 0);
    unsigned ballot = 0;
    for (int lane = 0; lane < 32; lane++) ballot |= unsigned(votes[lane] == 1) << lane;
    return ballot;
}

inline int __ffs(int x) { return __builtin_ffs(x); }

/* A fiber is never interrupted, and the order of threads and blocks is shuffled. */
template <class T> T atomicAdd(T *address, T x) { return std::exchange(*address, *address + x); }
template <class T> T atomicMax(T *address, T x) { return std::exchange(*address, x > *address ? x : *address); }

#endif
