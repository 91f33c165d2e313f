#include "emu/machine/order.h"

#include "core/random.h"
#include "emu/machine/fault.h"

#include <stdlib.h>

enum { NOTHING = 0, NO_BLOCK = -1, WHOLE_WARP = -1, CACHED_ANSWERS = 1 << 12 };

/* What its parents say, and that some accesses of one block have happened: those before a time, for each of a thread,
 * that thread's warp and the whole block. */
typedef struct {
    emu_knowledge parent[2];
    int64_t block;
    int thread;
    emu_time thread_time; /* also the time at which the node was made */
    emu_time warp_time;
    emu_time block_time;
    uint32_t search; /* the latest that has reached it */
} node;

typedef struct {
    emu_time time;
    int64_t block;
} block_switch;

/* Under a key for some knowledge and a thread or a warp: the time before which its accesses are known. */
typedef struct {
    uint64_t key;
    emu_time time;
} cached_answer;

typedef struct emu_history {
    block_switch *switches;
    int64_t switch_count;

    node *node; /* by knowledge; the first stands for nothing */
    int64_t nodes;
    emu_map published; /* knowledge by address */

    emu_knowledge *unvisited;
    int64_t unvisited_capacity;
    uint32_t searches;
    cached_answer *answer;
} history;

static emu_time tick(emu_launch *launch) {
    if (launch->now == UINT32_MAX - 1) emu_require(launch, SEC_FAIL("a kernel synchronises over 2^32 times"));
    launch->now++;
    return launch->now;
}

static emu_knowledge add_node(emu_launch *launch, node added) {
    history *past = launch->history;
    if (past->nodes == INT32_MAX) emu_require(launch, SEC_FAIL("a kernel has over 2^31 fences"));
    emu_require(launch, sec_grow(&past->node, past->nodes, sizeof *past->node));

    past->node[past->nodes] = added;
    past->nodes++;
    return (emu_knowledge)past->nodes - 1;
}

void emu_order_open(emu_launch *launch) {
    launch->history = EMU_NEW(launch, history, 1);
    add_node(launch, (node){.block = NO_BLOCK});
}

void emu_order_close(emu_launch *launch) {
    history *past = launch->history;
    if (!past) return;

    free(past->switches);
    free(past->node);
    emu_map_free(&past->published);
}

bool emu_order_has_fences(const emu_launch *launch) {
    return launch->history->nodes > 1;
}

static bool has_parent(const history *past, emu_knowledge child, emu_knowledge parent) {
    return past->node[child].parent[0] == parent || past->node[child].parent[1] == parent;
}

static emu_knowledge join(emu_launch *launch, emu_knowledge a, emu_knowledge b) {
    if (b == NOTHING || a == b || has_parent(launch->history, a, b)) return a;
    if (a == NOTHING || has_parent(launch->history, b, a)) return b;
    return add_node(launch, (node){.parent = {a, b}, .block = NO_BLOCK, .thread_time = launch->now});
}

static emu_knowledge join_lanes(emu_launch *launch, const emu_knowledge *of_lane, emu_lanes lanes) {
    emu_knowledge all = NOTHING;
    EMU_EACH_LANE (lane, lanes) all = join(launch, all, of_lane[lane]);
    return all;
}

static void forget_knowledge(emu_warp_order *order) {
    if (!order->has_knowledge) return;

    memset(order->acquired, 0, sizeof order->acquired);
    memset(order->released, 0, sizeof order->released);
    memset(order->released_in_block, 0, sizeof order->released_in_block);
    order->has_knowledge = false;
    order->has_news = false;
}

static void note_news(emu_warp_order *order) {
    order->has_knowledge = true;
    order->has_news = true;
}

/* The times that a warp keeps from an earlier block lie before all of the new one's. */
void emu_order_start_block(emu_launch *launch, emu_block *block) {
    block->barrier_time = tick(launch);
    block->acquired = NOTHING;
    block->released = NOTHING;
    for (int w = 0; w < launch->block_warps; w++) forget_knowledge(&block->warp[w]->order);
}

void emu_order_resume_block(emu_launch *launch, emu_block *block) {
    history *past = launch->history;
    if (past->switch_count > 0 && past->switches[past->switch_count - 1].block == block->index) return;

    emu_require(launch, sec_grow(&past->switches, past->switch_count, sizeof *past->switches));
    block->resume_time = tick(launch);
    past->switches[past->switch_count] = (block_switch){.time = block->resume_time, .block = block->index};
    past->switch_count++;
}

int64_t emu_block_at(const emu_launch *launch, emu_time time) {
    const history *past = launch->history;
    int64_t low = 0;
    int64_t high = past->switch_count;
    while (high - low > 1) {
        const int64_t middle = (low + high) / 2;
        if (past->switches[middle].time <= time)
            low = middle;
        else
            high = middle;
    }
    return past->switches[low].block;
}

/* An access that a search asks about. */
typedef struct {
    int64_t block;
    int thread;
    emu_time time;
} past_access;

static uint64_t answer_key(emu_knowledge knowledge, past_access access, bool is_for_warp) {
    const int who = is_for_warp ? -1 - access.thread / EMU_LANES : access.thread;
    return sec_hash(sec_hash((uint64_t)knowledge, (uint64_t)access.block), (uint64_t)who);
}

static bool is_cached(const history *past, uint64_t key, emu_time time) {
    const cached_answer *answer = &past->answer[key % CACHED_ANSWERS];
    return answer->key == key && time < answer->time;
}

/* Returns whether one node covers an access, and if so remembers that for the knowledge at which the search began. */
static bool covers(history *past, emu_knowledge root, const node *fact, past_access access) {
    if (fact->block != access.block) return false;

    const bool is_same_warp = fact->thread / EMU_LANES == access.thread / EMU_LANES;
    const emu_time for_warp = SEC_MAX(fact->block_time, is_same_warp ? fact->warp_time : 0);
    const bool covers_warp = access.time < for_warp;
    if (!covers_warp && (fact->thread != access.thread || access.time >= fact->thread_time)) return false;

    const uint64_t key = answer_key(root, access, covers_warp);
    past->answer[key % CACHED_ANSWERS] =
        (cached_answer){.key = key, .time = covers_warp ? for_warp : fact->thread_time};
    return true;
}

static void prepare_search(emu_launch *launch) {
    history *past = launch->history;
    if (!past->answer) past->answer = EMU_NEW(launch, cached_answer, CACHED_ANSWERS);
    if (past->unvisited_capacity >= past->nodes) return;

    past->unvisited_capacity = 2 * past->nodes;
    past->unvisited = EMU_NEW(launch, emu_knowledge, past->unvisited_capacity);
}

/* A node that is older than an access knows nothing of it, and neither do its parents. */
static bool knows(emu_launch *launch, emu_knowledge root, past_access access) {
    history *past = launch->history;
    if (root == NOTHING) return false;

    prepare_search(launch);
    if (is_cached(past, answer_key(root, access, true), access.time)) return true;
    if (is_cached(past, answer_key(root, access, false), access.time)) return true;

    past->searches++;
    past->unvisited[0] = root;
    for (int64_t waiting = 1; waiting > 0;) {
        waiting--;
        const node *fact = &past->node[past->unvisited[waiting]];
        if (covers(past, root, fact, access)) return true;

        for (int p = 0; p < 2; p++) {
            node *parent = &past->node[fact->parent[p]];
            if (parent->search == past->searches || parent->thread_time <= access.time) continue;

            parent->search = past->searches;
            past->unvisited[waiting] = fact->parent[p];
            waiting++;
        }
    }
    return false;
}

bool emu_happens_before(int64_t block, int thread, emu_time time, const emu_warp *warp, unsigned lane) {
    const emu_warp_order *order = &warp->order;
    if (block == warp->block->index) {
        const bool is_same_warp = thread / EMU_LANES == warp->index;
        if (time < warp->block->barrier_time || thread == emu_thread_of(warp, lane)) return true;
        if (is_same_warp && time < SEC_MAX(order->sync_time, order->lane_sync_time[lane][thread % EMU_LANES]))
            return true;
    }

    const past_access access = {.block = block, .thread = thread, .time = time};
    return knows(warp->launch, order->acquired[lane], access) || knows(warp->launch, warp->block->acquired, access);
}

static void share_among_lanes(emu_launch *launch, emu_knowledge *of_lane, emu_lanes lanes) {
    const emu_knowledge all = join_lanes(launch, of_lane, lanes);
    EMU_EACH_LANE (lane, lanes) of_lane[lane] = all;
}

static void order_part_of_warp(emu_warp_order *order, emu_lanes lanes, emu_time now) {
    emu_time known[EMU_LANES] = {0};
    EMU_EACH_LANE (lane, lanes)
        for (int other = 0; other < EMU_LANES; other++)
            known[other] = SEC_MAX(known[other], order->lane_sync_time[lane][other]);

    EMU_EACH_LANE (lane, lanes) known[lane] = now;
    EMU_EACH_LANE (lane, lanes) memcpy(order->lane_sync_time[lane], known, sizeof known);
}

static void share_news(emu_warp *warp, emu_lanes lanes) {
    emu_warp_order *order = &warp->order;
    if (!order->has_news) return;

    share_among_lanes(warp->launch, order->acquired, lanes);
    share_among_lanes(warp->launch, order->released, lanes);
    share_among_lanes(warp->launch, order->released_in_block, lanes);
    order->has_news = lanes != warp->live;
}

void emu_order_lanes(emu_warp *warp, emu_lanes lanes) {
    const emu_time now = tick(warp->launch);
    if (lanes == warp->live)
        warp->order.sync_time = now;
    else
        order_part_of_warp(&warp->order, lanes, now);
    share_news(warp, lanes);
}

/* A lane that has seen a flag often tells the others by a shuffle. */
void emu_order_meeting(emu_warp *warp, emu_lanes lanes) {
    const emu_time now = tick(warp->launch);
    EMU_EACH_LANE (lane, lanes) warp->order.meeting_time[lane] = now;
    share_news(warp, lanes);
}

bool emu_have_met_since(const emu_warp *warp, unsigned lane, unsigned other_lane, emu_time time) {
    return time < SEC_MIN(warp->order.meeting_time[lane], warp->order.meeting_time[other_lane]);
}

/* One thread may raise a flag for all that the others have fenced before the barrier. */
void emu_order_block(emu_launch *launch, emu_block *block) {
    block->barrier_time = tick(launch);

    for (int w = 0; w < launch->block_warps; w++) {
        emu_warp_order *order = &block->warp[w]->order;
        if (!order->has_knowledge) continue;

        block->acquired = join(launch, block->acquired, join_lanes(launch, order->acquired, EMU_ALL_LANES));
        block->released = join(launch, block->released, join_lanes(launch, order->released, EMU_ALL_LANES));
        forget_knowledge(order);
    }
}

/* Returns all that one lane, or the whole warp, has done and knows. A lane that has met part of its warp, if only at a
 * shuffle, is taken to have met all of it. NVIDIA's own headers elect a lane to fence for the others in that way. */
static emu_knowledge snapshot(emu_warp *warp, int lane) {
    emu_launch *launch = warp->launch;
    const emu_warp_order *order = &warp->order;
    const bool is_whole_warp = lane == WHOLE_WARP;
    const emu_time now = tick(launch);

    const emu_knowledge acquired =
        is_whole_warp ? join_lanes(launch, order->acquired, warp->live) : order->acquired[lane];
    const emu_time warp_time =
        is_whole_warp ? now : SEC_MAX(order->lane_sync_time[lane][lane], order->meeting_time[lane]);
    return add_node(launch, (node){
                                .parent = {acquired, warp->block->acquired},
                                .block = warp->block->index,
                                .thread = emu_thread_of(warp, is_whole_warp ? 0 : lane),
                                .thread_time = now,
                                .warp_time = SEC_MAX(warp_time, order->sync_time),
                                .block_time = warp->block->barrier_time,
                            });
}

emu_knowledge emu_order_arrive(emu_warp *warp, emu_knowledge knowledge) {
    return join(warp->launch, knowledge, snapshot(warp, WHOLE_WARP));
}

void emu_order_depart(emu_warp *warp, emu_knowledge knowledge) {
    emu_warp_order *order = &warp->order;
    const emu_knowledge all = join(warp->launch, join_lanes(warp->launch, order->acquired, warp->live), knowledge);
    EMU_EACH_LANE (lane, warp->live) order->acquired[lane] = all;
    note_news(order);
}

void emu_order_fence(emu_warp *warp, emu_lanes lanes, bool is_within_block) {
    emu_warp_order *order = &warp->order;
    const emu_knowledge of_warp = lanes == warp->live ? snapshot(warp, WHOLE_WARP) : NOTHING;

    EMU_EACH_LANE (lane, lanes) {
        order->released_in_block[lane] = of_warp ? of_warp : snapshot(warp, (int)lane);
        if (!is_within_block) order->released[lane] = order->released_in_block[lane];
    }
    note_news(order);
}

/* What is released only within a block, and all that is published in shared memory, has a key of that block's. */
static uint64_t key_in_block(const emu_warp *warp, uint64_t address) {
    return sec_hash(address, (uint64_t)warp->block->index);
}

static void publish_under(emu_launch *launch, uint64_t key, emu_knowledge knowledge) {
    if (knowledge == NOTHING) return;

    emu_map *published = &launch->history->published;
    const emu_knowledge all = join(launch, (emu_knowledge)emu_map_get(published, key), knowledge);
    emu_require(launch, emu_map_set(published, key, all));
}

void emu_order_publish(emu_warp *warp, unsigned lane, uint64_t address) {
    const emu_warp_order *order = &warp->order;
    const bool is_shared = emu_window_of(address) == EMU_SHARED_WINDOW;
    if (is_shared || order->released_in_block[lane] != order->released[lane])
        publish_under(warp->launch, key_in_block(warp, address), order->released_in_block[lane]);
    if (is_shared) return;

    publish_under(warp->launch, address, order->released[lane]);
    publish_under(warp->launch, address, warp->block->released);
}

void emu_order_acquire(emu_warp *warp, unsigned lane, uint64_t address) {
    emu_launch *launch = warp->launch;
    const uint64_t keys[] = {address, key_in_block(warp, address)};

    for (int k = 0; k < SEC_COUNT(keys); k++) {
        const emu_knowledge published = (emu_knowledge)emu_map_get(&launch->history->published, keys[k]);
        if (published == NOTHING) continue;

        warp->order.acquired[lane] = join(launch, warp->order.acquired[lane], published);
        note_news(&warp->order);
    }
}
