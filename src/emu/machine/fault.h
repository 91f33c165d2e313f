/* Words what has gone wrong in device code, and ends the launch. */
#ifndef SEC_EMU_MACHINE_FAULT_H
#define SEC_EMU_MACHINE_FAULT_H

#include "emu/machine/state.h"

/* A short text that can be returned by value. */
typedef struct {
    char text[240];
} emu_phrase;

/* Returns a line as "my.cu:12". */
emu_phrase emu_line_phrase(emu_site site);

/* Returns that, and the kernel's own line if this one is in a function that was inlined. */
emu_phrase emu_site_phrase(const emu_launch *launch, emu_site site);

/* Returns a thread as "thread 5 of block (1, 2)". */
emu_phrase emu_thread_phrase(const emu_launch *launch, int64_t block, int thread);

/* Returns a place in a region as "element 5 of x" or "byte 20 of the shared array tile". */
emu_phrase emu_place_phrase(const emu_region *region, int64_t offset);

static inline emu_site emu_site_of(const emu_warp *warp, const emu_instruction *instruction) {
    return warp->launch->request.module->site[instruction->site];
}

/* Starts a report afresh, with no text. */
void emu_start_report(sec_emulator_report *report, sec_emulator_outcome outcome, const char *diagnosis);

/* Gives a report its first line of source, or its second. */
void emu_report_source(sec_emulator_report *report, int which, emu_site site);

/* Points a report at a place in a region, which may lie outside it. */
void emu_report_place(sec_emulator_report *report, const emu_region *region, int64_t offset);

/* Starts a report on what a lane does at the current instruction. The line and the thread are added to `what`. */
void emu_describe_fault(sec_emulator_report *report, const emu_warp *warp, unsigned lane, const char *diagnosis,
                        const char *what, ...) SEC_PRINTF(5);

/* Remarks that the current instruction keeps only about 11 bits of an f32. */
void emu_remark_coarse(const emu_warp *warp);

/* Sets the launch's report aside, and lets the block run on for a while. The report stands, unless a race on its line
 * then turns out to be the cause. So a race is called one whichever of its two threads runs first. */
void emu_defer(emu_launch *launch);

/* Ends the launch with the report that it has. */
_Noreturn void emu_raise(emu_launch *launch);

/* Gives the launch's report its `why`, and ends the launch. */
_Noreturn void emu_raise_because(emu_launch *launch, const char *why, ...) SEC_PRINTF(2);

/* Ends the launch because the emulator lacks something that the current instruction needs. */
_Noreturn void emu_lack(const emu_warp *warp, const char *what, ...) SEC_PRINTF(2);

/* Ends the launch with the library's latest message, unless a status is 0. */
void emu_require(emu_launch *launch, int status);

/* Returns zeroed memory, aligned to a cache line, that lasts as long as the launch. Ends the launch if there is none.
 */
void *emu_allocate(emu_launch *launch, int64_t count, size_t size);

#define EMU_NEW(launch, type, count) ((type *)emu_allocate(launch, count, sizeof(type)))

#endif
