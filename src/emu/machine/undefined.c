#include "emu/machine/undefined.h"

#include "core/text.h"
#include "emu/machine/fault.h"

enum { MOST_ORIGINS = EMU_NEVER_WRITTEN - 1 };

static const emu_row all_defined;

/* A block has one for each line and kind of undefined value. */
typedef struct emu_origin {
    sec_emulator_report report;
    int32_t site;
    const char *diagnosis;
} origin_record;

uint8_t emu_origin_here(emu_warp *warp, const char *diagnosis, sec_emulator_report **report) {
    emu_block *block = warp->block;
    const int32_t site = warp->instruction->site;
    *report = NULL;
    for (int k = block->origins - 1; k >= 0; k--)
        if (block->origin[k].site == site && block->origin[k].diagnosis == diagnosis) return (uint8_t)(k + 1);
    if (block->origins == MOST_ORIGINS) emu_lack(warp, "room for undefined values from over %d lines", MOST_ORIGINS);

    if (!block->origin) block->origin = EMU_NEW(warp->launch, origin_record, MOST_ORIGINS);
    origin_record *added = &block->origin[block->origins];
    added->site = site;
    added->diagnosis = diagnosis;
    *report = &added->report;

    block->origins++;
    return (uint8_t)block->origins;
}

emu_row *emu_origin_file(emu_warp *warp, const emu_function *function) {
    emu_row **file = &warp->origin_file[function->index];
    if (!*file) *file = EMU_NEW(warp->launch, emu_row, function->rows);
    return *file;
}

const uint64_t *emu_read_origins(emu_warp *warp, const emu_value *value) {
    if (value->row < 0 || !emu_tracks_origins(warp)) return all_defined;
    return emu_origin_file(warp, warp->running.function)[value->row];
}

void emu_write_origins(emu_warp *warp, const emu_value *value, const uint64_t *origins, emu_lanes lanes) {
    uint64_t *row = emu_origin_file(warp, warp->running.function)[value->row];
    const uint64_t own_bytes = emu_low_bits(8 * value->bytes);
    EMU_EACH_LANE (lane, lanes) row[lane] = origins ? origins[lane] & own_bytes : EMU_DEFINED;
}

void emu_require_defined(emu_warp *warp, const uint64_t *origins, emu_lanes lanes, const char *use) {
    emu_launch *launch = warp->launch;
    EMU_EACH_LANE (lane, lanes) {
        if (origins[lane] == EMU_DEFINED || launch->deferred) continue;

        const emu_site site = emu_site_of(warp, warp->instruction);
        const emu_phrase thread = emu_thread_phrase(launch, warp->block->index, emu_thread_of(warp, lane));
        *launch->report = warp->block->origin[emu_any_origin(origins[lane]) - 1].report;
        SEC_APPEND(launch->report->why, "; such a value %s at %s, in %s", use, emu_site_phrase(launch, site).text,
                   thread.text);
        emu_defer(launch);
    }
}

void emu_forget_origins(const emu_launch *launch, emu_block *block) {
    if (block->origins == 0) return;
    block->origins = 0;

    const emu_module *module = launch->request.module;
    for (int w = 0; w < launch->block_warps; w++) {
        const emu_warp *warp = block->warp[w];
        if (warp->local.origin) memset(warp->local.origin, EMU_DEFINED, (size_t)warp->local.end);

        for (int64_t f = 0; f < module->functions; f++)
            if (warp->origin_file[f])
                memset(warp->origin_file[f], 0, (size_t)module->function[f]->rows * sizeof(emu_row));
    }
}
