#include "emu/isa/bypass.h"

#include "emu/machine/fault.h"
#include "emu/ptx/body.h"

#include <stdio.h>
#include <stdlib.h>

enum { UNKNOWN, UNREACHABLE, REACHABLE };

typedef struct {
    bool *is_reached;
    int64_t *unvisited;
    int64_t waiting;
} search;

static bool has_opcode(const emu_instruction *instruction, const char *name) {
    const size_t length = strlen(name);
    return strncmp(instruction->mnemonic, name, length) == 0 && strchr(".", instruction->mnemonic[length]);
}

static void reach(search *found, int64_t position) {
    if (found->is_reached[position]) return;

    found->is_reached[position] = true;
    found->unvisited[found->waiting] = position;
    found->waiting++;
}

static void reach_successors(search *found, const emu_function *kernel, int64_t position) {
    const emu_instruction *instruction = &kernel->code[position];
    const bool jumps = has_opcode(instruction, "bra") || has_opcode(instruction, "brx");
    const bool ends =
        has_opcode(instruction, "ret") || has_opcode(instruction, "exit") || has_opcode(instruction, "trap");
    const bool is_in_table = strcmp(instruction->mnemonic, EMU_TABLE_JUMP) == 0;

    if (jumps) reach(found, instruction->target);
    if (instruction->has_guard || is_in_table || (!jumps && !ends)) reach(found, position + 1);
}

static bool search_for(emu_launch *launch, int64_t from, int64_t to) {
    const emu_function *kernel = launch->request.kernel;
    search found = {
        .is_reached = EMU_NEW(launch, bool, kernel->instructions),
        .unvisited = EMU_NEW(launch, int64_t, kernel->instructions),
    };

    reach_successors(&found, kernel, from);
    while (found.waiting > 0) {
        found.waiting--;
        reach_successors(&found, kernel, found.unvisited[found.waiting]);
    }
    return found.is_reached[to];
}

static bool is_in_kernel(const emu_function *kernel, const emu_instruction *instruction) {
    return (uintptr_t)instruction - (uintptr_t)kernel->code < (uintptr_t)kernel->instructions * sizeof *instruction;
}

bool emu_can_reach(emu_launch *launch, const emu_instruction *from, const emu_instruction *to) {
    const emu_function *kernel = launch->request.kernel;
    if (!is_in_kernel(kernel, from) || !is_in_kernel(kernel, to)) return false;

    const uint64_t key = (uint64_t)(from - kernel->code) << 32 | (uint64_t)(to - kernel->code);
    if (emu_map_get(&launch->reachability, key) == UNKNOWN) {
        const bool is_reachable = search_for(launch, from - kernel->code, to - kernel->code);
        emu_require(launch, emu_map_set(&launch->reachability, key, is_reachable ? REACHABLE : UNREACHABLE));
    }
    return emu_map_get(&launch->reachability, key) == REACHABLE;
}

/* A statement that starts with a name in capitals may be a macro that returns. */
static bool may_return_on_line(char *text) {
    static const char *const comments[] = {"//", "/*"};
    for (int k = 0; k < SEC_COUNT(comments); k++) {
        char *comment = strstr(text, comments[k]);
        if (comment) *comment = 0;
    }

    const char *start = text + strspn(text, " \t");
    const size_t capitals = strspn(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    const bool starts_with_macro = capitals > 1 && (start[capitals] == '(' || start[capitals] == ';');
    return starts_with_macro || strstr(text, "return");
}

typedef struct {
    int first;
    int last;
} line_range;

/* Returns the first and the last line of the function that a site is in, as far as the kernel has code of them. */
static line_range lines_around(const emu_launch *launch, emu_site inside) {
    const emu_function *kernel = launch->request.kernel;
    line_range range = {.first = inside.line, .last = inside.line};
    for (int64_t k = 0; k < kernel->instructions; k++) {
        const emu_site site = launch->request.module->site[kernel->code[k].site];
        if (site.line == 0 || site.caller != inside.caller || strcmp(site.file, inside.file) != 0) continue;

        range.first = SEC_MIN(range.first, site.line);
        range.last = SEC_MAX(range.last, site.line);
    }
    return range;
}

/* A return below the site counts only in a loop. */
static bool may_return_around(const emu_launch *launch, emu_site site, bool is_in_loop) {
    FILE *source = fopen(site.file, "re");
    if (!source) return true;

    line_range range = lines_around(launch, site);
    if (!is_in_loop) range.last = site.line;

    char *text = NULL;
    size_t capacity = 0;
    bool is_found = false;
    for (int line = 1; line <= range.last && !is_found && getline(&text, &capacity, source) >= 0; line++)
        is_found = line >= range.first && may_return_on_line(text);

    free(text);
    fclose(source);
    return is_found;
}

bool emu_may_return_before(emu_launch *launch, const emu_instruction *barrier) {
    if (!is_in_kernel(launch->request.kernel, barrier)) return true;

    const emu_site *sites = launch->request.module->site;
    const emu_site site = sites[barrier->site];
    const bool is_in_loop = emu_can_reach(launch, barrier, barrier);
    if (may_return_around(launch, site, is_in_loop)) return true;
    return site.caller && may_return_around(launch, sites[site.caller], is_in_loop);
}

emu_lanes emu_exited_lanes(const emu_warp *warp) {
    const int threads = warp->launch->block_threads - emu_thread_of(warp, 0);
    return (emu_lanes)emu_low_bits(threads) & ~warp->live;
}
