/* Runs a kernel: its blocks one after another and each block's threads as fibers, both in shuffled order. A thread
 * runs until it ends or has to wait, so what a missing barrier allows does happen. */
#include "sim.h"

#include <csetjmp>
#include <csignal>
#include <link.h>
#include <numeric>
#include <ucontext.h>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace sim {
namespace {

enum { WARP = 32, MOST_THREADS = 1024, STACK = 1 << 16 };

struct fiber {
    jmp_buf place;
};

/* Threads that wait for each other: a block's at a barrier, or a warp's lanes in an exchange. */
struct meeting {
    std::vector<int> waiting;
    unsigned alive, mask;
    uint64_t given[WARP], taken[WARP];
};

fiber host, *fiber_of[MOST_THREADS], *newest;
std::vector<fiber *> idle;
std::vector<int> ready;
meeting barrier, warps[MOST_THREADS / WARP];
uint3 index_of[MOST_THREADS];
int running;
const std::function<void()> *body;
ucontext_t maker;
sigjmp_buf escape;
bool is_guarded;
struct sigaction earlier_handler;

__attribute__((noinline)) void pass(fiber *from, fiber *to) {
    if (from != to && !_setjmp(from->place)) _longjmp(to->place, 1);
}

void serve();

fiber *take_idle() {
    if (idle.empty()) {
        ucontext_t start;
        getcontext(&start);
        start.uc_stack = {new char[STACK], 0, STACK};
        idle.push_back(newest = new fiber);
        makecontext(&start, serve, 0);
        swapcontext(&maker, &start);
    }
    fiber *taken = idle.back();
    idle.pop_back();
    return taken;
}

/* A thread that has not started yet gets `spare`, so a kernel that never waits needs no switch. */
fiber *pick(fiber *spare) {
    if (ready.empty()) return &host;
    std::swap(ready[random(ready.size())], ready.back());
    running = ready.back();
    ready.pop_back();
    threadIdx = index_of[running];
    if (!fiber_of[running]) fiber_of[running] = spare ? spare : take_idle();
    return fiber_of[running];
}

void release(meeting &m) {
    ready.insert(ready.end(), m.waiting.begin(), m.waiting.end());
    m.waiting.clear();
}

/* Threads that have ended are not waited for, and what is read from their lanes is poison. */
void release_complete(meeting &warp) {
    if (!barrier.waiting.empty() && barrier.waiting.size() == barrier.alive) release(barrier);
    if (warp.waiting.empty() || int(warp.waiting.size()) != __builtin_popcount(warp.mask & warp.alive)) return;
    for (int l = 0; l < WARP; l++) warp.taken[l] = (warp.mask & warp.alive) >> l & 1 ? warp.given[l] : ~uint64_t(0);
    release(warp);
}

void serve() {
    fiber *const self = newest;
    if (!_setjmp(self->place)) setcontext(&maker);
    for (;;) {
        (*body)();
        barrier.alive--;
        warps[running / WARP].alive &= ~(1U << lane());
        release_complete(warps[running / WARP]);
        fiber *next = pick(self);
        if (next != self) idle.push_back(self), pass(self, next);
    }
}

void wait_at(meeting &m) {
    fiber *self = fiber_of[running];
    m.waiting.push_back(running);
    release_complete(warps[running / WARP]);
    pass(self, pick(nullptr));
}

struct span {
    char *begin;
    size_t size;
};

int find_shared_memory(dl_phdr_info *module, size_t, void *found) {
    span &s = *static_cast<span *>(found);
    char *block = static_cast<char *>(module->dlpi_tls_data);
    for (int k = 0; block && k < module->dlpi_phnum; k++) {
        const size_t size = module->dlpi_phdr[k].p_memsz;
        if (module->dlpi_phdr[k].p_type == PT_TLS && s.begin >= block && s.begin < block + size)
            return s = {block, size}, 1;
    }
    return 0;
}

void run_block(unsigned threads) {
    barrier.alive = threads;
    for (unsigned t = 0; t < threads; t++) ready.push_back(int(t)), fiber_of[t] = nullptr;
    for (unsigned first = 0; first < threads; first += WARP)
        warps[first / WARP].alive = threads - first >= WARP ? ~0U : (1U << (threads - first)) - 1;
    pass(&host, pick(nullptr));
    if (barrier.alive) sticky = refuse(cudaErrorLaunchFailure, "threads wait for each other in different places");
}

void run_grid(dim3 grid, dim3 block, const std::function<void()> &thread, void *(*anchor)()) {
    static std::vector<std::pair<void *(*)(), span>> known;
    const unsigned threads = block.x * block.y * block.z;
    size_t k = 0;
    while (k < known.size() && known[k].first != anchor) k++;
    if (k == known.size()) {
        known.push_back({anchor, {static_cast<char *>(anchor()), 0}});
        dl_iterate_phdr(find_shared_memory, &known[k].second);
    }
    gridDim = grid, blockDim = block, body = &thread;
    for (unsigned t = 0; t < threads; t++) index_of[t] = {t % block.x, t / block.x % block.y, t / block.x / block.y};
    std::vector<unsigned> order(size_t(grid.x) * grid.y * grid.z);
    std::iota(order.begin(), order.end(), 0);
    for (size_t left = order.size(); left && !sticky; left--) {
        const unsigned b = std::exchange(order[random(left)], order[left - 1]);
        blockIdx = {b % grid.x, b / grid.x % grid.y, b / grid.x / grid.y};
        memset(known[k].second.begin, 0xff, known[k].second.size);
        run_block(threads);
    }
}

/* A fault outside device code is the host's: it happens again under the handler from before. */
void on_fault(int signal) {
    if (is_guarded) siglongjmp(escape, 1);
    sigaction(signal, &earlier_handler, nullptr);
}

} // namespace

int lane() { return running % WARP; }

const uint64_t *exchange(unsigned mask, uint64_t value) {
    meeting &warp = warps[running / WARP];
    warp.mask = mask;
    warp.given[lane()] = value;
    wait_at(warp);
    return warp.taken;
}

void run_guarded(const std::function<void()> &work) {
    static const bool is_installed = [] {
        struct sigaction action = {};
        action.sa_handler = on_fault;
        action.sa_flags = SA_NODEFER;
        return sigaction(SIGSEGV, &action, &earlier_handler) == 0;
    }();
    is_guarded = is_installed;
    if (sigsetjmp(escape, 0))
        sticky = refuse(cudaErrorIllegalAddress, "device code touched memory that is not its GPU's");
    else
        work();
    is_guarded = false;
}

cudaError_t launch(const cudaLaunchConfig_t &config, std::function<void()> thread, const std::vector<uintptr_t> &words,
                   void *(*anchor)()) {
    const dim3 grid = config.gridDim, block = config.blockDim;
    if (!grid.x || !grid.y || !grid.z || grid.x >> 31 || (grid.y | grid.z) >> 16 || !block.x || !block.y || !block.z ||
        uint64_t(block.x) * block.y * block.z > MOST_THREADS || config.dynamicSmemBytes)
        return refuse(cudaErrorInvalidConfiguration,
                      "a launch has an empty or too large shape, or dynamic shared memory");
    if (gpu_of(config.stream) != current)
        return refuse(cudaErrorInvalidResourceHandle, "a launch on a stream that is not the current GPU's");
    for (uintptr_t word : words)
        if (is_stray(word, current))
            return enqueue(config.stream, 0, [] {
                sticky = refuse(cudaErrorIllegalAddress, "a kernel got a pointer to the host or to another GPU");
            });
    return enqueue(config.stream, 1U << current,
                   [=, thread = std::move(thread)] { run_grid(grid, block, thread, anchor); });
}

} // namespace sim

void __syncthreads() { sim::wait_at(sim::barrier); }
