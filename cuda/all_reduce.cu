/* Sums over GPUs: through NCCL, or by peer copies where NCCL is absent, does not start, or would refuse a GPU that is
 * named twice. */
#include "config.h"
#include "cuda/launch.h"
#include "cuda/library.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>

#ifdef HAVE_NCCL
#include <nccl.h>
#else
typedef struct ncclComm *ncclComm_t;
#endif

namespace gpu {

/* The devices of one list share this. */
struct collective {
    std::vector<context *> members;
    std::vector<ncclComm_t> comms; /* none for peer copies */
    std::string why_not;
    bool is_broken = false;
    ~collective();
};

#ifdef HAVE_NCCL

namespace {

const std::chrono::seconds PATIENCE(600);

struct nccl_api : library {
    nccl_api() : library("NCCL", "libnccl.so.", NCCL_MAJOR) {}
    SEC_FUNCTION(ncclCommInitAll);
    SEC_FUNCTION(ncclCommFinalize);
    SEC_FUNCTION(ncclCommDestroy);
    SEC_FUNCTION(ncclCommAbort);
    SEC_FUNCTION(ncclCommGetAsyncError);
    SEC_FUNCTION(ncclGroupStart);
    SEC_FUNCTION(ncclGroupEnd);
    SEC_FUNCTION(ncclAllReduce);
    SEC_FUNCTION(ncclGetErrorString);
    SEC_FUNCTION(ncclGetLastError);
};

const nccl_api &nccl() {
    static const nccl_api api;
    return api;
}

} // namespace

static void check(ncclResult_t status, const char *call) {
    if (status == ncclSuccess || status == ncclInProgress) return;
    fail(SEC_FAILED, "%s failed: %s. %s", name_of(call).c_str(), nccl().ncclGetErrorString(status),
         nccl().ncclGetLastError(nullptr));
}

static void abort_all(collective &sums) {
    for (ncclComm_t comm : sums.comms) ignore(nccl().ncclCommAbort(comm));
    sums.comms.clear();
    sums.is_broken = true;
}

collective::~collective() {
    if (comms.empty()) return;
    ignore(nccl().ncclGroupStart());
    for (ncclComm_t comm : comms) ignore(nccl().ncclCommFinalize(comm));
    ignore(nccl().ncclGroupEnd());
    for (ncclComm_t comm : comms) ignore(nccl().ncclCommDestroy(comm));
}

/* One algorithm and protocol keep the order of additions the same from run to run. */
static void connect(collective &sums, const std::vector<int> &gpus) {
    if (guarded(nccl)) return;
    setenv("NCCL_NVLS_ENABLE", "0", 0);
    setenv("NCCL_ALGO", "Ring", 0);
    setenv("NCCL_PROTO", "Simple", 0);
    std::vector<ncclComm_t> comms(gpus.size());
    const ncclResult_t status = nccl().ncclCommInitAll(comms.data(), int(gpus.size()), gpus.data());
    if (status == ncclSuccess)
        sums.comms = comms;
    else
        sums.why_not = std::string(" (NCCL: ") + nccl().ncclGetErrorString(status) + ")";
}

static void sum_by_nccl(collective &sums, const sec_share *shares, secant_dtype dtype, int64_t count) {
    ncclResult_t status = ncclSuccess;
    CHECK(nccl().ncclGroupStart());
    for (size_t d = 0; status == ncclSuccess && d < sums.comms.size(); d++)
        status = nccl().ncclAllReduce(shares[d].data, shares[d].data, size_t(count),
                                      dtype == SECANT_F32 ? ncclFloat32 : ncclFloat64, ncclSum, sums.comms[d],
                                      shares[d].stream->stream);
    const ncclResult_t ended = nccl().ncclGroupEnd();
    if (status != ncclSuccess || ended != ncclSuccess) abort_all(sums);
    check(status, "ncclAllReduce");
    check(ended, "ncclGroupEnd");
}

void watch(collective &sums, cudaStream_t stream) {
    const auto deadline = std::chrono::steady_clock::now() + PATIENCE;
    try {
        for (; !sums.comms.empty() && cudaStreamQuery(stream) == cudaErrorNotReady; std::this_thread::yield()) {
            for (ncclComm_t comm : sums.comms) {
                ncclResult_t status;
                CHECK(nccl().ncclCommGetAsyncError(comm, &status));
                check(status, "a sum through NCCL");
            }
            if (std::chrono::steady_clock::now() > deadline)
                fail(SEC_FAILED, "a sum through NCCL did not end within %d s", int(PATIENCE.count()));
        }
    } catch (const failure &) {
        abort_all(sums);
        throw;
    }
}

#else

collective::~collective() = default;
static void connect(collective &, const std::vector<int> &) {}
static void sum_by_nccl(collective &, const sec_share *, secant_dtype, int64_t) {}
void watch(collective &, cudaStream_t) {}

#endif

namespace {

struct scratch : attachment {
    void *data = nullptr;
    size_t bytes = 0;
    ~scratch() override { ignore(cudaFree(data)); }
};

void *scratch_of(context &gpu, size_t bytes) {
    auto *held = static_cast<scratch *>(gpu.scratch.get());
    if (held && held->bytes >= bytes) return held->data;
    CHECK(cudaDeviceSynchronize());
    auto larger = std::make_shared<scratch>();
    larger->data = allocate(gpu, larger->bytes = bytes);
    gpu.scratch = larger;
    return larger->data;
}

/* Leaves the follower's device current. */
void follow(sec_stream *follower, sec_stream *leader) {
    CHECK(cudaSetDevice(leader->gpu->index));
    CHECK(cudaEventRecord(leader->event, leader->stream));
    CHECK(cudaSetDevice(follower->gpu->index));
    CHECK(cudaStreamWaitEvent(follower->stream, leader->event, 0));
}

/* The first device adds the shares up in order, and hands the sum out. */
template <class real> void sum_by_copies(const sec_share *shares, int devices, int64_t count) {
    sec_stream *root = shares[0].stream;
    const size_t bytes = size_t(count) * sizeof(real);
    CHECK(cudaSetDevice(root->gpu->index));
    real *sum = static_cast<real *>(shares[0].data), *term = static_cast<real *>(scratch_of(*root->gpu, bytes));
    for (int d = 1; d < devices; d++) {
        follow(root, shares[d].stream);
        copy(root->stream, term, shares[d].data, bytes);
        each(root->stream, count, [=] __device__(int64_t i) { sum[i] += term[i]; });
    }
    for (int d = 1; d < devices; d++) copy(root->stream, shares[d].data, sum, bytes);
    for (int d = 1; d < devices; d++) follow(shares[d].stream, root);
}

collective &join(const sec_share *shares, int devices) {
    std::vector<context *> members;
    std::vector<int> gpus;
    bool repeats = false;
    members.reserve(size_t(devices));
    for (int d = 0; d < devices; d++) members.push_back(shares[d].stream->gpu);
    if (members[0]->sums && members[0]->sums->members == members) return *members[0]->sums;
    for (const context *gpu : members) {
        repeats |= std::count(gpus.begin(), gpus.end(), gpu->index) > 0;
        gpus.push_back(gpu->index);
    }
    auto sums = std::make_shared<collective>();
    sums->members = members;
    if (!repeats) connect(*sums, gpus);
    for (context *gpu : members) gpu->sums = sums;
    char *note = members[0]->device->note;
    snprintf(note + strlen(note), sizeof members[0]->device->note - strlen(note), ", sums by %s%s",
             sums->comms.empty() ? "peer copies" : "NCCL", sums->why_not.c_str());
    return *sums;
}

} // namespace

void all_reduce(const sec_share *shares, int devices, secant_dtype dtype, int64_t count) {
    if (dtype != SECANT_F32 && dtype != SECANT_F64) fail(SEC_FAILED, "all-reduce takes f32 or f64");
    if (devices < 2) return;
    collective &sums = join(shares, devices);
    if (sums.is_broken) fail(SEC_FAILED, "an earlier sum through NCCL failed");
    if (!sums.comms.empty()) return sum_by_nccl(sums, shares, dtype, count);
    (dtype == SECANT_F32 ? sum_by_copies<float> : sum_by_copies<double>)(shares, devices, count);
}

} // namespace gpu
