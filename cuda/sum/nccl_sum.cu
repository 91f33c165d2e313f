/* Sums over several GPUs through NCCL, which is loaded at the first sum. */
#include "cuda/sum/nccl_sum.h"

#include "config.h"

#ifdef HAVE_NCCL

#include "cuda/library.h"

#include <chrono>
#include <cstdlib>
#include <nccl.h>
#include <thread>

namespace gpu {
namespace {

const std::chrono::seconds SUM_TIMEOUT(600);

struct nccl_api : library {
    nccl_api() : library("NCCL", "libnccl.so.", NCCL_MAJOR) {}

    LIBRARY_FUNCTION(ncclCommInitAll);
    LIBRARY_FUNCTION(ncclCommFinalize);
    LIBRARY_FUNCTION(ncclCommDestroy);
    LIBRARY_FUNCTION(ncclCommAbort);
    LIBRARY_FUNCTION(ncclCommGetAsyncError);
    LIBRARY_FUNCTION(ncclGroupStart);
    LIBRARY_FUNCTION(ncclGroupEnd);
    LIBRARY_FUNCTION(ncclAllReduce);
    LIBRARY_FUNCTION(ncclGetErrorString);
    LIBRARY_FUNCTION(ncclGetLastError);
};

const nccl_api &nccl() {
    static const nccl_api api;
    return api;
}

bool can_load_nccl() {
    try {
        nccl();
        return true;
    } catch (const failure &) {
        return false;
    }
}

/* One algorithm and one protocol keep the order of additions the same from run to run. A user's own settings stay. */
void ask_for_repeatable_sums() {
    const int overwrite = 0;
    setenv("NCCL_NVLS_ENABLE", "0", overwrite);
    setenv("NCCL_ALGO", "Ring", overwrite);
    setenv("NCCL_PROTO", "Simple", overwrite);
}

} // namespace

static void check(ncclResult_t status, const char *call) {
    if (status == ncclSuccess || status == ncclInProgress) return;
    fail(SEC_FAILED, "%s failed: %s. %s", function_name(call).c_str(), nccl().ncclGetErrorString(status),
         nccl().ncclGetLastError(nullptr));
}

/* Throws if a sum that was enqueued earlier has failed since. */
static void check_running_sums(const std::vector<ncclComm_t> &communicators) {
    for (ncclComm_t communicator : communicators) {
        ncclResult_t status;
        CHECK(nccl().ncclCommGetAsyncError(communicator, &status));
        check(status, "a sum through NCCL");
    }
}

void nccl_communicators::abort_all() {
    for (ncclComm_t communicator : communicators) ignore(nccl().ncclCommAbort(communicator));
    communicators.clear();
    is_aborted = true;
}

nccl_communicators::~nccl_communicators() {
    if (!is_connected()) return;

    ignore(nccl().ncclGroupStart());
    for (ncclComm_t communicator : communicators) ignore(nccl().ncclCommFinalize(communicator));
    ignore(nccl().ncclGroupEnd());

    for (ncclComm_t communicator : communicators) ignore(nccl().ncclCommDestroy(communicator));
}

void nccl_communicators::connect(const std::vector<int> &gpu_indices) {
    if (!can_load_nccl()) return;
    ask_for_repeatable_sums();

    std::vector<ncclComm_t> made(gpu_indices.size());
    const ncclResult_t status = nccl().ncclCommInitAll(made.data(), int(made.size()), gpu_indices.data());
    if (status == ncclSuccess)
        communicators = made;
    else
        refusal = nccl().ncclGetErrorString(status);
}

/* The group is ended even after a failure, so both statuses are kept until then. */
void nccl_communicators::sum(const sec_reduce_operand *shares, secant_dtype dtype, int64_t count) {
    const ncclDataType_t type = dtype == SECANT_F32 ? ncclFloat32 : ncclFloat64;

    CHECK(nccl().ncclGroupStart());
    ncclResult_t enqueue_status = ncclSuccess;
    for (size_t d = 0; d < communicators.size(); d++) {
        enqueue_status = nccl().ncclAllReduce(shares[d].data, shares[d].data, size_t(count), type, ncclSum,
                                              communicators[d], shares[d].stream->stream);
        if (enqueue_status != ncclSuccess) break;
    }
    const ncclResult_t group_status = nccl().ncclGroupEnd();

    if (enqueue_status != ncclSuccess || group_status != ncclSuccess) abort_all();
    check(enqueue_status, "ncclAllReduce");
    check(group_status, "ncclGroupEnd");
}

void nccl_communicators::wait_for(cudaStream_t stream) {
    const auto deadline = std::chrono::steady_clock::now() + SUM_TIMEOUT;
    try {
        while (cudaStreamQuery(stream) == cudaErrorNotReady) {
            check_running_sums(communicators);
            if (std::chrono::steady_clock::now() > deadline)
                fail(SEC_FAILED, "a sum through NCCL did not end within %d s", int(SUM_TIMEOUT.count()));
            std::this_thread::yield();
        }
    } catch (const failure &) {
        abort_all();
        throw;
    }
}

} // namespace gpu

#else

namespace gpu {

nccl_communicators::~nccl_communicators() = default;

void nccl_communicators::connect(const std::vector<int> &) {}

void nccl_communicators::sum(const sec_reduce_operand *, secant_dtype, int64_t) {}

void nccl_communicators::wait_for(cudaStream_t) {}

} // namespace gpu

#endif
