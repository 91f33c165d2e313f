/* Replays the launches of a kernel's pass as one CUDA graph. */
#ifndef SEC_CUDA_REPLAY_H
#define SEC_CUDA_REPLAY_H

#include "cuda/context.h"
#include "cuda/failure.h"

namespace gpu {

/* A graph holds addresses, so it serves only calls with the same ones. The first call with some addresses runs as it
 * is, which also lets the libraries load their code. The second is captured, and later ones replay that capture. */
class graph_replay {
    std::vector<void *> addresses; /* of the latest call */
    cudaGraphExec_t graph = nullptr;

    static std::vector<void *> addresses_of(const secant_call *call) {
        std::vector<void *> all = {call->workspace};
        for (int k = 0; k < call->inputs; k++) all.insert(all.end(), {call->in[k].data, call->din[k].data});
        for (int k = 0; k < call->outputs; k++) all.insert(all.end(), {call->out[k].data, call->dout[k].data});
        return all;
    }

    template <class function> void capture(cudaStream_t stream, const function &enqueue) {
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

    void discard_graph() {
        if (graph) ignore(cudaGraphExecDestroy(graph));
        graph = nullptr;
    }

  public:
    graph_replay() = default;
    graph_replay(const graph_replay &) = delete;

    ~graph_replay() {
        discard_graph();
    }

    /* Puts on the call's stream the work that enqueue() would. */
    template <class function> void run(const secant_call *call, const function &enqueue) {
        std::vector<void *> current = addresses_of(call);
        if (current != addresses) {
            discard_graph();
            addresses.swap(current);
            enqueue();
            return;
        }

        if (!graph) capture(stream_of(call), enqueue);
        CHECK(cudaGraphLaunch(graph, stream_of(call)));
    }
};

} // namespace gpu

#endif
