/* A stand-in for NCCL in one process. With SECANT_SIM_NCCL_FAILS=N, the N-th sum fails after it was enqueued. */
#include "config.h"
#include "sim.h"

#ifdef HAVE_NCCL

#include <algorithm>
#include <nccl.h>

struct ncclComm {
    int gpu, rank, size;
    bool is_final;
};

namespace {

struct part {
    const void *from;
    void *to;
    size_t count;
    ncclDataType_t type;
    ncclComm_t comm;
    cudaStream_t stream;
};

std::vector<part> group;
int depth;
long sums;

ncclResult_t broken(const char *rule) { return sim::refuse(cudaSuccess, rule), ncclInvalidUsage; }

/* The order is not the ranks', since NCCL promises none. */
template <class T> void add_up(const std::vector<part> &parts) {
    for (size_t i = 0; i < parts[0].count; i++) {
        T sum = 0;
        for (size_t k = 0; k < parts.size(); k++) sum += static_cast<const T *>(parts[(i + k) % parts.size()].from)[i];
        for (const part &p : parts) static_cast<T *>(p.to)[i] = sum;
    }
}

} // namespace

const char *ncclGetErrorString(ncclResult_t result) {
    return result == ncclSystemError ? "unhandled system error" : "invalid usage";
}
const char *ncclGetLastError(ncclComm_t) { return ""; }

ncclResult_t ncclCommInitAll(ncclComm_t *comm, int ndev, const int *devlist) {
    if (depth) return broken("NCCL is initialised inside a group");
    for (int k = 0; k < ndev; k++)
        if (std::count(devlist, devlist + ndev, devlist[k]) > 1) return broken("NCCL is given one GPU twice");
    for (int k = 0; k < ndev; k++) comm[k] = new ncclComm{devlist[k], k, ndev, false};
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) { return comm->is_final = true, ncclSuccess; }
ncclResult_t ncclCommAbort(ncclComm_t comm) { return delete comm, ncclSuccess; }
ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    return comm->is_final ? ncclCommAbort(comm) : broken("a communicator is destroyed before it is finalised");
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t *asyncError) {
    static const long failing = sim::setting("SECANT_SIM_NCCL_FAILS", 0);
    return *asyncError = failing && sums >= failing ? ncclSystemError : ncclSuccess, ncclSuccess;
}

ncclResult_t ncclGroupStart() { return depth++, ncclSuccess; }

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
    const size_t bytes = count * (datatype == ncclFloat32 ? 4 : 8);
    if (!depth || op != ncclSum) return broken("one thread calls a collective outside a group, which can deadlock");
    if (sim::owner(sendbuff, bytes) != comm->gpu || sim::owner(recvbuff, bytes) != comm->gpu ||
        sim::gpu_of(stream) != comm->gpu)
        return broken("a collective's buffer or stream is not its communicator's GPU's");
    group.push_back({sendbuff, recvbuff, count, datatype, comm, stream});
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
    if (--depth || group.empty()) return ncclSuccess;
    const std::vector<part> parts = std::exchange(group, {});
    std::vector<cudaStream_t> streams;
    unsigned ranks = 0;
    for (const part &p : parts) {
        if (p.count != parts[0].count || p.type != parts[0].type) return broken("the ranks of a collective disagree");
        ranks |= 1U << p.comm->rank;
        streams.push_back(p.stream);
    }
    if (ranks + 1 != 1U << parts[0].comm->size) return broken("a rank is missing from a collective");
    sums++;
    const auto work = [parts] { (parts[0].type == ncclFloat32 ? add_up<float> : add_up<double>)(parts); };
    return sim::enqueue_joint(streams, work) ? ncclUnhandledCudaError : ncclSuccess;
}

#endif
