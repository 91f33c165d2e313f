/* Replays a kernel's launches as one CUDA graph. */
#ifndef SEC_CUDA_REPLAY_H
#define SEC_CUDA_REPLAY_H

#include "cuda/gpu.h"

namespace gpu {

/* A graph holds addresses, so it serves only calls with the same ones. The first such call runs as it is, which also
 * lets the libraries load their code; the second is captured. */
class replay {
    std::vector<void *> addresses;
    cudaGraphExec_t graph = nullptr;

    static std::vector<void *> addresses_of(const secant_call *c) {
        std::vector<void *> all = {c->workspace};
        for (int k = 0; k < c->inputs; k++) all.insert(all.end(), {c->in[k].data, c->din[k].data});
        for (int k = 0; k < c->outputs; k++) all.insert(all.end(), {c->out[k].data, c->dout[k].data});
        return all;
    }

    template <class F> void capture(cudaStream_t stream, const F &enqueue) {
        cudaGraph_t captured = nullptr;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        try {
            enqueue();
        } catch (...) {
            if (cudaStreamEndCapture(stream, &captured) == cudaSuccess) ignore(cudaGraphDestroy(captured));
            throw;
        }
        CHECK(cudaStreamEndCapture(stream, &captured));
        const cudaError_t status = cudaGraphInstantiateWithFlags(&graph, captured, 0);
        CHECK(cudaGraphDestroy(captured));
        check(status, "cudaGraphInstantiate");
    }

    void forget() {
        if (graph) ignore(cudaGraphExecDestroy(graph));
        graph = nullptr;
    }

  public:
    replay() = default;
    replay(const replay &) = delete;
    ~replay() { forget(); }

    template <class F> void run(const secant_call *c, const F &enqueue) {
        std::vector<void *> now = addresses_of(c);
        if (now != addresses) {
            forget();
            addresses.swap(now);
            return enqueue();
        }
        if (!graph) capture(stream_of(c), enqueue);
        CHECK(cudaGraphLaunch(graph, stream_of(c)));
    }
};

} // namespace gpu

#endif
