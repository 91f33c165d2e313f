/* Streams, events and graphs, as one graph of pending work. Each time the host waits, the streams get new random
 * priorities, and the work that is ready runs in that order until what the host waits for is done. */
#include "streams.h"

#include "address_space.h"
#include "device.h"

#include <algorithm>
#include <memory>
#include <set>

namespace {

struct node;
using node_list = std::vector<std::shared_ptr<node>>;

/* One piece of work. */
struct node {
    std::function<void()> work;
    unsigned gpu_mask = 0; /* whose memory it may touch */
    int queue = 0;         /* whose priority it has */
    int unfinished_predecessors = 0;
    bool is_done = false;
    node_list successors;

    /* In a captured graph: its own position there, and the positions of its predecessors. */
    size_t position = 0;
    std::vector<size_t> captured_predecessors;
};

/* Streams share so many priorities. */
enum { QUEUES = 64 };

} // namespace

struct CUgraph_st {
    node_list nodes;
    std::set<cudaStream_t> streams; /* those that have joined the capture */
    cudaStream_t origin;            /* where the capture began */
};

struct CUgraphExec_st {
    node_list nodes;
};

struct CUevent_st {
    int gpu = sim::current_gpu;
    node_list frontier; /* the work that anything behind this has to follow */
    long capture = 0;   /* the number of the capture that the frontier belongs to, or 0 */
};

struct CUstream_st : CUevent_st {
    int queue = 0;
    node_list frontier_outside_capture;
};

namespace {

node_list ready;
std::set<cudaStream_t> live_streams;
CUgraph_st *capturing;
long latest_capture;

std::shared_ptr<node> make_node(unsigned gpu_mask, int queue, std::function<void()> work) {
    auto made = std::make_shared<node>();
    made->work = std::move(work);
    made->gpu_mask = gpu_mask;
    made->queue = queue;
    return made;
}

void schedule_after(const std::shared_ptr<node> &added, const node_list &predecessors) {
    for (const auto &predecessor : predecessors) {
        if (predecessor->is_done) continue;
        predecessor->successors.push_back(added);
        added->unfinished_predecessors++;
    }
    if (added->unfinished_predecessors == 0) ready.push_back(added);
}

/* Runs the ready node of the highest priority. After a fault the work is skipped. */
void run_next(const uint64_t priority[QUEUES]) {
    const auto best = std::max_element(ready.begin(), ready.end(), [&](const auto &a, const auto &b) {
        return priority[a->queue] < priority[b->queue];
    });
    const std::shared_ptr<node> next = *best;
    ready.erase(best);

    if (next->work && !sim::sticky_error) {
        sim::open_memory_of(next->gpu_mask);
        sim::run_catching_faults(next->work);
    }
    next->is_done = true;
    next->work = nullptr;

    for (const auto &successor : std::exchange(next->successors, {})) {
        successor->unfinished_predecessors--;
        if (successor->unfinished_predecessors == 0) ready.push_back(successor);
    }
}

/* The host waits for some work. */
cudaError_t run_until_done(const node_list &goals) {
    if (capturing) return sim::refuse(cudaErrorStreamCaptureUnsupported, "the host waits during a capture");

    uint64_t priority[QUEUES];
    for (uint64_t &drawn : priority) drawn = sim::random_below(1 << 30);
    for (const auto &goal : goals)
        while (!goal->is_done) run_next(priority);

    /* Closing the memory is slow, so it is done only now and then. A host that touches it does so again. */
    if (sim::random_below(32) == 0) sim::open_memory_of(0);
    return sim::sticky_error;
}

void join_capture(cudaStream_t stream) {
    capturing->streams.insert(stream);
    stream->frontier_outside_capture = std::exchange(stream->frontier, {});
    stream->capture = latest_capture;
}

/* Tells whether every node of a captured graph comes before its frontier. */
bool all_lead_to(const node_list &nodes, const node_list &frontier) {
    std::vector<bool> leads(nodes.size());
    for (const auto &last : frontier) leads[last->position] = true;

    for (auto later = nodes.rbegin(); later != nodes.rend(); ++later) {
        if (!leads[(*later)->position]) return false;
        for (size_t earlier : (*later)->captured_predecessors) leads[earlier] = true;
    }
    return true;
}

} // namespace

namespace sim {

bool is_capturing() {
    return capturing != nullptr;
}

int gpu_of(cudaStream_t stream) {
    return live_streams.count(stream) ? stream->gpu : -1;
}

cudaError_t enqueue(cudaStream_t stream, unsigned gpu_mask, std::function<void()> work) {
    if (!live_streams.count(stream))
        return refuse(cudaErrorInvalidResourceHandle, "work on the default stream, or on none");

    const auto added = make_node(gpu_mask, stream->queue, std::move(work));
    if (stream->capture) {
        for (const auto &earlier : stream->frontier) added->captured_predecessors.push_back(earlier->position);
        added->position = capturing->nodes.size();
        capturing->nodes.push_back(added);
    } else {
        schedule_after(added, stream->frontier);
    }

    stream->frontier = {added};
    return sticky_error;
}

cudaError_t enqueue_joint(const std::vector<cudaStream_t> &streams, std::function<void()> work) {
    const auto added = make_node(0, streams[0]->queue, std::move(work));
    node_list predecessors;
    for (cudaStream_t stream : streams) {
        predecessors.insert(predecessors.end(), stream->frontier.begin(), stream->frontier.end());
        added->gpu_mask |= 1U << stream->gpu;
        stream->frontier = {added};
    }

    schedule_after(added, predecessors);
    return sticky_error;
}

} // namespace sim

using namespace sim;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    static int created;
    *stream = new CUstream_st();
    (*stream)->queue = created % QUEUES;
    created++;

    live_streams.insert(*stream);
    return sticky_error;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    const cudaError_t status = run_until_done(stream->frontier);
    live_streams.erase(stream);
    delete stream;
    return status;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return run_until_done(stream->frontier);
}

/* A host that polls gets its answer after a few tries. */
cudaError_t cudaStreamQuery(cudaStream_t stream) {
    return random_below(3) == 0 ? run_until_done(stream->frontier) : cudaErrorNotReady;
}

cudaError_t cudaDeviceSynchronize() {
    node_list goals;
    for (cudaStream_t stream : live_streams)
        if (stream->gpu == current_gpu) goals.insert(goals.end(), stream->frontier.begin(), stream->frontier.end());
    return run_until_done(goals);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    *event = new CUevent_st();
    return sticky_error;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return sticky_error;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    if (event->gpu != gpu_of(stream))
        return refuse(cudaErrorInvalidResourceHandle, "an event is recorded on another GPU");

    event->frontier = stream->frontier;
    event->capture = stream->capture;
    return sticky_error;
}

/* Waiting for an event of the running capture draws a stream into that capture. */
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    const bool event_is_of_ended_capture = event->capture && (!capturing || event->capture != latest_capture);
    const bool only_stream_is_captured = !event->capture && stream->capture;
    if (event_is_of_ended_capture || only_stream_is_captured)
        return refuse(cudaErrorStreamCaptureIsolation, "a wait crosses the edge of a capture");

    if (event->capture && !stream->capture) join_capture(stream);

    for (const auto &earlier : event->frontier) {
        const bool is_awaited_already = std::count(stream->frontier.begin(), stream->frontier.end(), earlier) > 0;
        if (!earlier->is_done && !is_awaited_already) stream->frontier.push_back(earlier);
    }
    return sticky_error;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    if (capturing) return refuse(cudaErrorIllegalState, "a capture inside a capture");

    capturing = new CUgraph_st();
    capturing->origin = stream;
    latest_capture++;
    join_capture(stream);
    return sticky_error;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    std::unique_ptr<CUgraph_st> captured(std::exchange(capturing, nullptr));
    const bool is_joined = all_lead_to(captured->nodes, stream->frontier);

    for (cudaStream_t member : captured->streams) {
        member->frontier = std::exchange(member->frontier_outside_capture, {});
        member->capture = 0;
    }

    if (stream != captured->origin || !is_joined)
        return refuse(cudaErrorStreamCaptureUnjoined, "a captured stream never joins the first again");
    *graph = captured.release();
    return sticky_error;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long) {
    *executable = new CUgraphExec_st{graph->nodes};
    return sticky_error;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete graph;
    return sticky_error;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
    delete graph;
    return sticky_error;
}

/* Schedules a copy of each captured node, and then an empty node that stands for the whole graph in the stream. */
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    node_list copies;
    for (const auto &captured : graph->nodes) {
        node_list predecessors = captured->captured_predecessors.empty() ? stream->frontier : node_list{};
        for (size_t earlier : captured->captured_predecessors) predecessors.push_back(copies[earlier]);

        copies.push_back(make_node(captured->gpu_mask, captured->queue, [captured] { captured->work(); }));
        schedule_after(copies.back(), predecessors);
    }

    const auto end = make_node(0, stream->queue, nullptr);
    schedule_after(end, copies);
    stream->frontier = {end};
    return sticky_error;
}
