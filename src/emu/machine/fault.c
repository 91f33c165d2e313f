#include "emu/machine/fault.h"

#include "core/clock.h"
#include "core/text.h"
#include "emu/ptx/lines.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { DEFERRAL_SECONDS = 1 };

emu_phrase emu_line_phrase(emu_site site) {
    emu_phrase phrase = {"a line that the PTX does not name"};
    if (*site.file) SEC_PRINT(phrase.text, "%.100s:%d", emu_file_name(site.file), site.line);
    return phrase;
}

emu_phrase emu_site_phrase(const emu_launch *launch, emu_site site) {
    emu_phrase phrase = emu_line_phrase(site);
    if (site.caller)
        SEC_APPEND(phrase.text, " (called from %s)", emu_line_phrase(launch->request.module->site[site.caller]).text);
    return phrase;
}

static void append_index(emu_phrase *phrase, int64_t position, const uint32_t size[3]) {
    const int64_t x = position % size[0];
    const int64_t y = position / size[0] % size[1];
    const int64_t z = position / size[0] / size[1];

    if (size[2] > 1)
        SEC_APPEND(phrase->text, "(%" PRId64 ", %" PRId64 ", %" PRId64 ")", x, y, z);
    else if (size[1] > 1)
        SEC_APPEND(phrase->text, "(%" PRId64 ", %" PRId64 ")", x, y);
    else
        SEC_APPEND(phrase->text, "%" PRId64, x);
}

emu_phrase emu_thread_phrase(const emu_launch *launch, int64_t block, int thread) {
    emu_phrase phrase = {"thread "};
    append_index(&phrase, thread, launch->request.block);
    SEC_APPEND(phrase.text, " of block ");
    append_index(&phrase, block, launch->request.grid);
    return phrase;
}

emu_phrase emu_place_phrase(const emu_region *region, int64_t offset) {
    const int64_t position = (offset - region->begin) / SEC_MAX(region->item_bytes, 1);
    emu_phrase phrase;
    SEC_PRINT(phrase.text, "%s %" PRId64 " of %s", region->item_bytes ? "element" : "byte", position, region->name);
    return phrase;
}

void emu_start_report(sec_emulator_report *report, sec_emulator_outcome outcome, const char *diagnosis) {
    *report = (sec_emulator_report){.outcome = outcome, .tag = SEC_NO_TAG, .element = -1};
    SEC_PRINT(report->diagnosis, "%s", diagnosis);
}

/* A path that is too long loses its folders, so that its line is kept. */
void emu_report_source(sec_emulator_report *report, int which, emu_site site) {
    if (!*site.file) return;

    const bool fits = strlen(site.file) + sizeof ":2147483647" <= SEC_SOURCE_SIZE;
    SEC_PRINT(report->source[which], "%s:%d", fits ? site.file : emu_file_name(site.file), site.line);
}

void emu_report_place(sec_emulator_report *report, const emu_region *region, int64_t offset) {
    const bool is_inside = offset >= region->begin && offset < region->end;
    report->tag = region->tag;
    report->element = is_inside && region->item_bytes ? (offset - region->begin) / region->item_bytes : -1;
}

void emu_describe_fault(sec_emulator_report *report, const emu_warp *warp, unsigned lane, const char *diagnosis,
                        const char *what, ...) {
    emu_start_report(report, SEC_EMULATOR_FOUND, diagnosis);

    va_list arguments;
    va_start(arguments, what);
    vsnprintf(report->what, sizeof report->what, what, arguments);
    va_end(arguments);

    const emu_site site = emu_site_of(warp, warp->instruction);
    const emu_phrase thread = emu_thread_phrase(warp->launch, warp->block->index, emu_thread_of(warp, lane));
    SEC_APPEND(report->what, " at %s, in %s", emu_site_phrase(warp->launch, site).text, thread.text);
    emu_report_source(report, 0, site);
}

void emu_remark_coarse(const emu_warp *warp) {
    sec_emulator_remarks *remarks = warp->launch->remarks;
    if (*remarks->coarse_instruction) return;

    SEC_PRINT(remarks->coarse_instruction,
              "%.60s at %s keeps only about 11 bits; if that is by design, declare the precision \"tf32\"",
              warp->instruction->mnemonic, emu_site_phrase(warp->launch, emu_site_of(warp, warp->instruction)).text);
}

void emu_defer(emu_launch *launch) {
    sec_emulator_report *deferred = EMU_NEW(launch, sec_emulator_report, 1);
    *deferred = *launch->report;
    emu_start_report(launch->report, SEC_EMULATOR_IS_SILENT, "");

    launch->deferred = deferred;
    launch->block_seconds = DEFERRAL_SECONDS;
    launch->progress_time = sec_now();
}

static bool explains(const sec_emulator_report *report, const sec_emulator_report *deferred) {
    return strcmp(report->diagnosis, "race") == 0 && strcmp(report->source[0], deferred->source[0]) == 0;
}

void emu_raise(emu_launch *launch) {
    if (launch->deferred && !explains(launch->report, launch->deferred)) *launch->report = *launch->deferred;
    longjmp(launch->exit, 1);
}

void emu_raise_because(emu_launch *launch, const char *why, ...) {
    va_list arguments;
    va_start(arguments, why);
    vsnprintf(launch->report->why, sizeof launch->report->why, why, arguments);
    va_end(arguments);
    emu_raise(launch);
}

void emu_lack(const emu_warp *warp, const char *what, ...) {
    char lacking[SEC_EMULATOR_TEXT_SIZE / 2];
    va_list arguments;
    va_start(arguments, what);
    vsnprintf(lacking, sizeof lacking, what, arguments);
    va_end(arguments);

    const emu_site site = emu_site_of(warp, warp->instruction);
    sec_emulator_report *report = warp->launch->report;
    emu_start_report(report, SEC_EMULATOR_GAVE_UP, "");
    SEC_PRINT(report->what, "the emulator lacks %s, at %s", lacking, emu_site_phrase(warp->launch, site).text);
    emu_report_source(report, 0, site);
    emu_raise(warp->launch);
}

void emu_require(emu_launch *launch, int status) {
    if (status == 0) return;

    emu_start_report(launch->report, SEC_EMULATOR_GAVE_UP, "");
    SEC_PRINT(launch->report->what, "the emulator cannot go on: %s", sec_message());
    emu_raise(launch);
}

void *emu_allocate(emu_launch *launch, int64_t count, size_t size) {
    void *memory = sec_pool_alloc_aligned(&launch->pool, count * (int64_t)size);
    emu_require(launch, memory ? 0 : SEC_FAILED);
    return memory;
}
