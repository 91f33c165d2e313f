#include "emu/machine/groups.h"

void emu_park_group(emu_warp *warp, emu_group group) {
    if (!group.lanes) return;

    for (int g = 0; g < warp->parked_groups; g++) {
        emu_group *other = &warp->parked[g];
        if (other->next != group.next || other->depth != group.depth || other->state != group.state) continue;

        other->lanes |= group.lanes;
        return;
    }

    warp->parked[warp->parked_groups] = group;
    warp->parked_groups++;
}

void emu_leave_group(emu_warp *warp, emu_lanes lanes) {
    warp->running.lanes &= ~lanes;
    emu_park_group(warp, warp->running);
    warp->running.lanes = 0;
}

void emu_park(emu_warp *warp, emu_lanes lanes, emu_instruction *next, emu_group_state state) {
    emu_group group = warp->running;
    group.lanes = lanes;
    group.next = next;
    group.state = state;

    emu_park_group(warp, group);
    emu_leave_group(warp, lanes);
}

static void unpark(emu_warp *warp, int group, emu_lanes lanes) {
    emu_group *parked = &warp->parked[group];
    warp->running = *parked;
    warp->running.lanes &= lanes;
    warp->running.state = EMU_READY;
    warp->registers = warp->register_file[parked->function->index];

    parked->lanes &= ~lanes;
    if (parked->lanes) return;

    warp->parked_groups--;
    *parked = warp->parked[warp->parked_groups];
}

/* Groups in different functions at one depth have no order, and any will do. */
bool emu_lags(const emu_group *group, const emu_group *other) {
    if (group->depth != other->depth) return group->depth > other->depth;
    return (uintptr_t)group->next < (uintptr_t)other->next;
}

static int most_lagging_group(const emu_warp *warp) {
    int found = -1;
    for (int g = 0; g < warp->parked_groups; g++) {
        if (warp->parked[g].state != EMU_READY) continue;
        if (found < 0 || emu_lags(&warp->parked[g], &warp->parked[found])) found = g;
    }
    return found;
}

bool emu_run_next_group(emu_warp *warp) {
    const int group = most_lagging_group(warp);
    if (group < 0) return false;
    unpark(warp, group, EMU_ALL_LANES);

    const int ahead = most_lagging_group(warp);
    const bool can_be_met = ahead >= 0 && warp->parked[ahead].depth == warp->running.depth;
    warp->rendezvous = can_be_met ? warp->parked[ahead].next : NULL;
    return true;
}

emu_lanes emu_lanes_in_state(const emu_warp *warp, emu_group_state state) {
    emu_lanes lanes = 0;
    for (int g = 0; g < warp->parked_groups; g++)
        if (warp->parked[g].state == state) lanes |= warp->parked[g].lanes;
    return lanes;
}

const emu_group *emu_group_of(const emu_warp *warp, unsigned lane) {
    const emu_group *group = warp->parked;
    while (!(group->lanes & emu_only_lane(lane))) group++;
    return group;
}

emu_lanes emu_resume(emu_warp *warp, emu_lanes lanes) {
    unpark(warp, (int)(emu_group_of(warp, emu_first_lane(lanes)) - warp->parked), lanes);
    warp->instruction = warp->running.next;
    return warp->running.lanes;
}

void emu_wake(emu_warp *warp, emu_group_state state) {
    for (emu_lanes rest = emu_lanes_in_state(warp, state); rest;) {
        rest &= ~emu_resume(warp, rest);
        emu_leave_group(warp, 0);
    }
}
