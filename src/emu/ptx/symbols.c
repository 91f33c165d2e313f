#include "emu/ptx/symbols.h"

#include "core/pool.h"

#include <stdlib.h>

/* %r<9> and %r can both be declared, so families have keys of their own. */
static uint64_t key_of(int64_t scope, emu_token name, bool is_family) {
    return emu_text_key(2 * (uint64_t)scope + is_family, name.text, name.length);
}

static emu_symbol *find(const emu_symbols *symbols, uint64_t key) {
    const int64_t place = emu_map_get(&symbols->places, key);
    return place ? &symbols->symbol[place - 1] : NULL;
}

static int add(emu_symbols *symbols, uint64_t key, emu_symbol symbol) {
    SEC_TRY(sec_grow(&symbols->symbol, symbols->symbols, sizeof *symbols->symbol));
    symbols->symbol[symbols->symbols] = symbol;
    symbols->symbols++;
    return emu_map_set(&symbols->places, key, symbols->symbols);
}

int emu_open_scope(emu_symbols *symbols) {
    SEC_TRY(sec_grow(&symbols->parent, symbols->inner_scopes, sizeof *symbols->parent));
    symbols->parent[symbols->inner_scopes] = symbols->scope;
    symbols->inner_scopes++;
    symbols->scope = symbols->inner_scopes;
    return 0;
}

void emu_close_scope(emu_symbols *symbols) {
    symbols->scope = symbols->parent[symbols->scope - 1];
}

int emu_declare(emu_symbols *symbols, emu_token name, emu_symbol symbol) {
    return add(symbols, key_of(symbols->scope, name, symbol.kind == EMU_FAMILY_SYMBOL), symbol);
}

/* Returns the family in a scope that has a register such as %r7, or NULL. */
static const emu_symbol *family_of(const emu_symbols *symbols, int64_t scope, emu_token name) {
    emu_token stem = name;
    while (stem.length > 0 && stem.text[stem.length - 1] >= '0' && stem.text[stem.length - 1] <= '9') stem.length--;
    if (stem.length == name.length) return NULL;

    const emu_symbol *family = find(symbols, key_of(scope, stem, true));
    return family && strtoll(name.text + stem.length, NULL, 10) < family->value ? family : NULL;
}

int emu_look_up(emu_symbols *symbols, int64_t scope, emu_token name, emu_symbol **symbol) {
    for (;; scope = symbols->parent[scope - 1]) {
        const uint64_t key = key_of(scope, name, false);
        *symbol = find(symbols, key);
        if (*symbol) return 0;

        const emu_symbol *family = family_of(symbols, scope, name);
        if (family) {
            SEC_TRY(add(symbols, key, (emu_symbol){.kind = EMU_REGISTER_SYMBOL, .bytes = family->bytes}));
            *symbol = find(symbols, key);
        }
        if (family || scope == 0) return 0;
    }
}

void emu_symbols_free(emu_symbols *symbols) {
    emu_map_free(&symbols->places);
    free(symbols->symbol);
    free(symbols->parent);
}
