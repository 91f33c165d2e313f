/* Chooses how a list of GPUs sums: through NCCL, or by peer copies where NCCL is absent, does not start, or would
 * refuse a GPU that is named twice. */
#include "cuda/sum/all_reduce.h"

#include "cuda/failure.h"
#include "cuda/sum/nccl_sum.h"
#include "cuda/sum/peer_sum.h"

#include <cstdio>
#include <cstdlib>
#include <set>

namespace gpu {

/* The devices that sum together. Each of them points to this. */
struct sum_group {
    std::vector<context *> members;
    nccl_communicators nccl; /* not connected, where sums go by peer copies */

    /* Under SECANT_NCCL_ON_ONE_GPU, a sum by peer copies then passes through NCCL on the first GPU alone. That changes
     * nothing, but tries NCCL on a machine with one GPU. */
    bool is_nccl_on_trial = false;
};

/* Adds to the first device's note how the sums are made, so that every result says it. */
static void note_method(const sum_group &group) {
    std::string method = "peer copies";
    if (group.nccl.is_connected()) method = group.is_nccl_on_trial ? "peer copies and NCCL on one rank" : "NCCL";
    if (group.nccl.startup_error()) method += std::string(" (NCCL: ") + group.nccl.startup_error() + ")";

    sec_device *device = group.members[0]->device;
    const size_t length = strlen(device->note);
    snprintf(device->note + length, sizeof device->note - length, ", sums by %s", method.c_str());
}

static void form_group(const std::vector<context *> &members) {
    std::vector<int> gpu_indices;
    gpu_indices.reserve(members.size());
    for (const context *gpu : members) gpu_indices.push_back(gpu->index);
    const bool are_distinct = std::set<int>(gpu_indices.begin(), gpu_indices.end()).size() == gpu_indices.size();

    const auto group = std::make_shared<sum_group>();
    group->members = members;
    group->is_nccl_on_trial = !are_distinct && getenv("SECANT_NCCL_ON_ONE_GPU");
    if (are_distinct) group->nccl.connect(gpu_indices);
    if (group->is_nccl_on_trial) group->nccl.connect({gpu_indices[0]});

    for (context *gpu : members) gpu->group = group;
    note_method(*group);
}

/* Returns the group of the devices that hold these shares. It is formed at their first sum. */
static sum_group &group_of(const sec_reduce_operand *shares, int devices) {
    std::vector<context *> members;
    members.reserve(size_t(devices));
    for (int d = 0; d < devices; d++) members.push_back(shares[d].stream->gpu);

    const context &first = *members[0];
    if (!first.group || first.group->members != members) form_group(members);
    return *first.group;
}

void all_reduce(const sec_reduce_operand *shares, int devices, secant_dtype dtype, int64_t count) {
    if (dtype != SECANT_F32 && dtype != SECANT_F64) fail(SEC_FAILED, "all-reduce takes f32 or f64");
    if (devices < 2) return;

    sum_group &group = group_of(shares, devices);
    if (group.nccl.has_failed()) fail(SEC_FAILED, "an earlier sum through NCCL failed");

    if (!group.nccl.is_connected() || group.is_nccl_on_trial) sum_by_peer_copies(shares, devices, dtype, count);
    if (group.nccl.is_connected()) group.nccl.sum(shares, dtype, count);
}

void wait_for_pending_sums(const sec_stream &stream) {
    sum_group *group = stream.gpu->group.get();
    if (group && group->nccl.is_connected()) group->nccl.wait_for(stream.stream);
}

} // namespace gpu
