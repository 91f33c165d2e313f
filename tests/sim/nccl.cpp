/* A stand-in for NCCL in one process. With SECANT_SIM_NCCL_FAILS=N, the N-th sum fails after it was enqueued. */
#include "config.h"

#ifdef HAVE_NCCL

#include "stand_in.h"

#include <algorithm>
#include <nccl.h>
#include <utility>

struct ncclComm {
    int gpu;
    int rank;
    int ranks;
    bool is_finalized;
};

namespace {

/* One rank's call of ncclAllReduce, with the host's pointers. */
struct rank_call {
    const void *from;
    void *to;
    size_t count;
    ncclDataType_t type;
    ncclComm_t comm;
    cudaStream_t stream;
};

std::vector<rank_call> grouped_calls;
int group_depth;
long sums_enqueued;

ncclResult_t broken(const char *rule) {
    return sim::refuse(ncclInvalidUsage, rule);
}

/* Each element's sum starts from another rank, since NCCL promises no order. */
template <class T> const char *add_up(const std::vector<rank_call> &calls) {
    for (size_t i = 0; i < calls[0].count; i++) {
        T sum = 0;
        for (size_t k = 0; k < calls.size(); k++) sum += static_cast<const T *>(calls[(i + k) % calls.size()].from)[i];
        for (const rank_call &call : calls) static_cast<T *>(call.to)[i] = sum;
    }
    return nullptr;
}

ncclResult_t enqueue_sum(const std::vector<rank_call> &calls) {
    std::vector<cudaStream_t> streams;
    unsigned rank_mask = 0;
    for (const rank_call &call : calls) {
        if (call.count != calls[0].count || call.type != calls[0].type)
            return broken("the ranks of a collective disagree");
        rank_mask |= 1U << call.comm->rank;
        streams.push_back(call.stream);
    }
    if (rank_mask != (1U << calls[0].comm->ranks) - 1) return broken("a rank is missing from a collective");

    sums_enqueued++;
    const auto add = calls[0].type == ncclFloat32 ? add_up<float> : add_up<double>;
    return sim::enqueue(streams, [add, calls] { return add(calls); }) ? ncclSuccess : ncclUnhandledCudaError;
}

} // namespace

const char *ncclGetErrorString(ncclResult_t result) {
    return result == ncclSystemError ? "unhandled system error" : "invalid usage";
}

const char *ncclGetLastError(ncclComm_t) {
    return "";
}

ncclResult_t ncclCommInitAll(ncclComm_t *comm, int ndev, const int *devlist) {
    if (group_depth) return broken("NCCL is initialised inside a group");
    for (int k = 0; k < ndev; k++)
        if (std::count(devlist, devlist + ndev, devlist[k]) > 1) return broken("NCCL is given one GPU twice");

    for (int k = 0; k < ndev; k++) comm[k] = new ncclComm{devlist[k], k, ndev, false};
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
    comm->is_finalized = true;
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    delete comm;
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    if (!comm->is_finalized) return broken("a communicator is destroyed before it is finalised");

    delete comm;
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t *asyncError) {
    static const long failing_sum = sim::setting("SECANT_SIM_NCCL_FAILS", 0);
    *asyncError = failing_sum && sums_enqueued >= failing_sum ? ncclSystemError : ncclSuccess;
    return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
    group_depth++;
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
    if (!group_depth || op != ncclSum)
        return broken("one thread calls a collective outside a group, which can deadlock");

    const size_t bytes = count * (datatype == ncclFloat32 ? sizeof(float) : sizeof(double));
    const void *from = sim::bytes_on(comm->gpu, sendbuff, bytes);
    void *to = sim::bytes_on(comm->gpu, recvbuff, bytes);
    if (!from || !to || sim::gpu_of(stream) != comm->gpu)
        return broken("a collective's buffer or stream is not its communicator's GPU's");

    grouped_calls.push_back({from, to, count, datatype, comm, stream});
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
    group_depth--;
    if (group_depth || grouped_calls.empty()) return ncclSuccess;

    const std::vector<rank_call> calls = std::exchange(grouped_calls, {});
    return enqueue_sum(calls);
}

#endif
