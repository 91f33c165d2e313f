/* Streams, events and graphs, as one graph of pending work. Each time the host waits, the streams get new random
 * priorities, and the work that is ready runs in that order until what the host waits for is done. */
#include "sim.h"

#include <algorithm>
#include <memory>
#include <set>

namespace {

struct node;
using nodes = std::vector<std::shared_ptr<node>>;

struct node {
    std::function<void()> work;
    unsigned gpus = 0;
    int queue = 0, unmet = 0;
    bool is_done = false;
    nodes waiting;
    std::vector<size_t> after; /* in a capture, the places of those that it follows */
    size_t place = 0;
};

enum { QUEUES = 64 };
nodes ready;

} // namespace

struct CUgraph_st {
    nodes all;
    std::set<cudaStream_t> streams;
    cudaStream_t origin;
};

struct CUgraphExec_st {
    nodes all;
};

/* A place is the work that anything behind it has to follow. */
struct CUevent_st {
    int gpu;
    nodes place;
    long capture = 0;
};

struct CUstream_st : CUevent_st {
    int queue;
    nodes outside; /* its place, while it is in a capture */
};

namespace {

std::set<cudaStream_t> streams;
CUgraph_st *capturing;
long captures;

void add(const std::shared_ptr<node> &next, const nodes &before) {
    for (const auto &earlier : before)
        if (!earlier->is_done) earlier->waiting.push_back(next), next->unmet++;
    if (!next->unmet) ready.push_back(next);
}

cudaError_t reach(const nodes &place) {
    uint64_t priority[QUEUES];
    if (capturing) return sim::refuse(cudaErrorStreamCaptureUnsupported, "the host waits during a capture");
    for (uint64_t &p : priority) p = sim::random(1 << 30);
    for (const auto &goal : place)
        while (!goal->is_done) {
            const auto best = std::max_element(ready.begin(), ready.end(), [&](const auto &a, const auto &b) {
                return priority[a->queue] < priority[b->queue];
            });
            const std::shared_ptr<node> next = *best;
            ready.erase(best);
            if (next->work && !sim::sticky) sim::expose(next->gpus), sim::run_guarded(next->work);
            next->is_done = true;
            next->work = nullptr;
            for (const auto &later : std::exchange(next->waiting, {}))
                if (!--later->unmet) ready.push_back(later);
        }
    if (!sim::random(32)) sim::expose(0); /* it is slow, and a host that trespasses does so again */
    return sim::sticky;
}

std::shared_ptr<node> make(unsigned gpus, int queue, std::function<void()> work) {
    auto made = std::make_shared<node>();
    made->work = std::move(work);
    made->gpus = gpus;
    made->queue = queue;
    return made;
}

} // namespace

namespace sim {

bool is_capturing() { return capturing; }
int gpu_of(cudaStream_t stream) { return streams.count(stream) ? stream->gpu : -1; }

cudaError_t enqueue(cudaStream_t stream, unsigned gpus, std::function<void()> work) {
    if (!streams.count(stream)) return refuse(cudaErrorInvalidResourceHandle, "work on the default stream, or on none");
    const auto next = make(gpus, stream->queue, std::move(work));
    if (stream->capture) {
        for (const auto &earlier : stream->place) next->after.push_back(earlier->place);
        next->place = capturing->all.size();
        capturing->all.push_back(next);
    } else {
        add(next, stream->place);
    }
    stream->place = {next};
    return sticky;
}

cudaError_t enqueue_joint(const std::vector<cudaStream_t> &members, std::function<void()> work) {
    const auto next = make(0, members[0]->queue, std::move(work));
    nodes before;
    for (cudaStream_t stream : members) {
        before.insert(before.end(), stream->place.begin(), stream->place.end());
        next->gpus |= 1U << stream->gpu;
        stream->place = {next};
    }
    return add(next, before), sticky;
}

} // namespace sim

using namespace sim;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    static int made;
    streams.insert(*stream = new CUstream_st{{current, {}, 0}, made++ % QUEUES, {}});
    return sticky;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    const cudaError_t status = reach(stream->place);
    streams.erase(stream);
    delete stream;
    return status;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return reach(stream->place); }

/* A host that polls gets its answer after a few tries. */
cudaError_t cudaStreamQuery(cudaStream_t stream) { return random(3) ? cudaErrorNotReady : reach(stream->place); }

cudaError_t cudaDeviceSynchronize() {
    nodes all;
    for (cudaStream_t stream : streams)
        if (stream->gpu == current) all.insert(all.end(), stream->place.begin(), stream->place.end());
    return reach(all);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    return *event = new CUevent_st{current, {}, 0}, sticky;
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, sticky; }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    if (event->gpu != gpu_of(stream))
        return refuse(cudaErrorInvalidResourceHandle, "an event is recorded on another GPU");
    event->place = stream->place;
    event->capture = stream->capture;
    return sticky;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    if (event->capture ? !capturing || event->capture != captures : stream->capture)
        return refuse(cudaErrorStreamCaptureIsolation, "a wait crosses the edge of a capture");
    if (event->capture && !stream->capture) {
        capturing->streams.insert(stream);
        stream->outside = std::exchange(stream->place, {});
        stream->capture = captures;
    }
    for (const auto &earlier : event->place)
        if (!earlier->is_done && !std::count(stream->place.begin(), stream->place.end(), earlier))
            stream->place.push_back(earlier);
    return sticky;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    if (capturing) return refuse(cudaErrorIllegalState, "a capture inside a capture");
    capturing = new CUgraph_st{{}, {stream}, stream};
    stream->outside = std::exchange(stream->place, {});
    stream->capture = ++captures;
    return sticky;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    std::unique_ptr<CUgraph_st> made(std::exchange(capturing, nullptr));
    std::vector<bool> is_joined(made->all.size());
    for (const auto &last : stream->place) is_joined[last->place] = true;
    for (size_t k = is_joined.size(); k--;)
        for (size_t earlier : made->all[k]->after) is_joined[earlier] = is_joined[earlier] || is_joined[k];
    for (cudaStream_t member : made->streams) member->place = std::exchange(member->outside, {}), member->capture = 0;
    if (stream != made->origin || std::count(is_joined.begin(), is_joined.end(), false))
        return refuse(cudaErrorStreamCaptureUnjoined, "a captured stream never joins the first again");
    return *graph = made.release(), sticky;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *ready_graph, cudaGraph_t graph, unsigned long long) {
    return *ready_graph = new CUgraphExec_st{graph->all}, sticky;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, sticky; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return delete graph, sticky; }

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    nodes copies, before;
    for (const auto &captured : graph->all) {
        before = captured->after.empty() ? stream->place : nodes{};
        for (size_t earlier : captured->after) before.push_back(copies[earlier]);
        copies.push_back(make(captured->gpus, captured->queue, [captured] { captured->work(); }));
        add(copies.back(), before);
    }
    const auto end = make(0, stream->queue, nullptr);
    add(end, copies);
    stream->place = {end};
    return sticky;
}
