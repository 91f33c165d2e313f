#include "emu/ptx/declarations.h"

#include "emu/ptx/addresses.h"
#include "emu/ptx/literals.h"

enum { MOST_ALIGNMENT = 1 << 16 };

/* What stands before the names of a declaration. */
typedef struct {
    emu_token space;
    emu_type type; /* EMU_NO_TYPE for a texture, and other things that the emulator lacks */
    int64_t vector_length;
    int64_t alignment;
} declared_type;

/* One name, with its dimensions. */
typedef struct {
    emu_token name;
    int64_t bytes;
    bool is_unsized; /* as in name[] */
} declarator;

bool emu_is_state_space(emu_token token) {
    static const char *const spaces[] = {".reg", ".param", ".local", ".shared", ".global", ".const"};

    for (int k = 0; k < SEC_COUNT(spaces); k++)
        if (emu_token_is(token, spaces[k])) return true;
    return false;
}

bool emu_fixed_address(const emu_symbol *symbol, uint64_t *address) {
    switch (symbol->kind) {
    case EMU_ADDRESS_SYMBOL: *address = (uint64_t)symbol->value; return true;
    case EMU_SHARED_SYMBOL:
        *address = emu_slot_address(symbol->value, EMU_SHARED_SLOT_BITS) + (uint64_t)symbol->misalignment;
        return true;
    case EMU_FUNCTION_SYMBOL: *address = emu_window_start(EMU_CODE_WINDOW) + (uint64_t)symbol->value; return true;
    default: return false;
    }
}

/* After .ptr, an alignment is that of what the parameter points to. */
static int parse_type(emu_lexer *lexer, declared_type *declared) {
    *declared = (declared_type){.space = emu_take(lexer), .vector_length = 1};

    bool is_pointer = false;
    while (lexer->token.kind == EMU_DIRECTIVE_TOKEN) {
        const emu_token word = emu_take(lexer);
        const emu_type type = emu_type_named(word.text + 1, word.length - 1);
        int64_t alignment = 0;

        if (type) declared->type = type;
        if (emu_token_is(word, ".v2")) declared->vector_length = 2;
        if (emu_token_is(word, ".v4")) declared->vector_length = 4;
        if (emu_token_is(word, ".ptr")) is_pointer = true;
        if (emu_token_is(word, ".attribute")) SEC_TRY(emu_skip_past(lexer, ")"));
        if (emu_token_is(word, ".align")) SEC_TRY(emu_parse_count(lexer, "an alignment", MOST_ALIGNMENT, &alignment));
        if (alignment && !is_pointer) declared->alignment = alignment;
    }

    if (!declared->alignment) declared->alignment = declared->vector_length * emu_bytes(declared->type);
    return 0;
}

static int parse_declarator(emu_lexer *lexer, const declared_type *declared, declarator *variable) {
    *variable = (declarator){.bytes = declared->vector_length * emu_bytes(declared->type)};
    SEC_TRY(emu_expect_name(lexer, &variable->name));

    while (emu_accept(lexer, "[")) {
        int64_t length = 0;
        variable->is_unsized = emu_token_is(lexer->token, "]");
        if (!variable->is_unsized)
            SEC_TRY(emu_parse_count(lexer, "an array's length", EMU_MOST_VARIABLE_BYTES, &length));
        SEC_TRY(emu_expect(lexer, "]"));

        variable->bytes *= length;
        if (variable->bytes > EMU_MOST_VARIABLE_BYTES) return EMU_SYNTAX_ERROR(lexer, "a variable is over 1 GiB");
    }
    return 0;
}

/* Places a variable after the `top` bytes that are in use, and gives its offset. */
static int append_to_frame(emu_parser *parser, const declared_type *declared, int64_t bytes, int64_t *top,
                           int64_t *offset) {
    *offset = (*top + declared->alignment - 1) / declared->alignment * declared->alignment;
    *top = *offset + bytes;
    if (*top > EMU_MOST_FRAME_BYTES)
        return EMU_SYNTAX_ERROR(&parser->lexer, "a function has over %d KiB of local memory or parameters",
                                EMU_MOST_FRAME_BYTES >> 10);
    return 0;
}

static int declare_in_frame(emu_parser *parser, const declared_type *declared, declarator variable, int64_t *offset) {
    emu_function *function = parser->function;
    SEC_TRY(append_to_frame(parser, declared, variable.bytes, &parser->frame_top, offset));
    function->frame_bytes = SEC_MAX(function->frame_bytes, parser->frame_top);
    return emu_declare(&parser->symbols, variable.name, (emu_symbol){.kind = EMU_FRAME_SYMBOL, .value = *offset});
}

int emu_parse_parameter(emu_parser *parser, emu_parameter *parameter) {
    emu_function *function = parser->function;
    if (!emu_token_is(parser->lexer.token, ".param")) return emu_unexpected(&parser->lexer, ".param");

    declared_type declared;
    declarator variable;
    SEC_TRY(parse_type(&parser->lexer, &declared));
    SEC_TRY(parse_declarator(&parser->lexer, &declared, &variable));
    parameter->bytes = variable.bytes;
    if (!function->is_kernel) return declare_in_frame(parser, &declared, variable, &parameter->offset);

    SEC_TRY(append_to_frame(parser, &declared, variable.bytes, &function->parameter_bytes, &parameter->offset));
    const int64_t address = (int64_t)emu_window_start(EMU_PARAMETER_WINDOW) + parameter->offset;
    return emu_declare(&parser->symbols, variable.name, (emu_symbol){.kind = EMU_ADDRESS_SYMBOL, .value = address});
}

static int declare_register(emu_parser *parser, const declared_type *declared, emu_token name) {
    emu_symbol symbol = {.kind = EMU_REGISTER_SYMBOL, .bytes = emu_bytes(declared->type)};
    if (emu_accept(&parser->lexer, "<")) {
        symbol.kind = EMU_FAMILY_SYMBOL;
        SEC_TRY(emu_parse_count(&parser->lexer, "the number of registers", INT32_MAX, &symbol.value));
        SEC_TRY(emu_expect(&parser->lexer, ">"));
    }

    /* An instruction that names a vector register is one that the emulator lacks. */
    return declared->vector_length > 1 ? 0 : emu_declare(&parser->symbols, name, symbol);
}

static int add_variable(emu_module *module, emu_variable **list, int64_t *count, declarator variable) {
    const char *name = sec_pool_print(&module->pool, "%.*s", (int)variable.name.length, variable.name.text);
    if (!name) return SEC_FAILED;

    SEC_TRY(sec_grow((void *)list, *count, sizeof **list));
    (*list)[*count] = (emu_variable){.name = name, .bytes = variable.bytes};
    ++*count;
    return 0;
}

int emu_reserve_shared_slots(emu_module *module) {
    const declarator nothing = {.name.text = ""};
    while (module->shared_slots < EMU_FIRST_STATIC_SHARED_SLOT)
        SEC_TRY(add_variable(module, &module->shared, &module->shared_slots, nothing));
    return 0;
}

/* The assembler lays a function's own shared arrays out in their order, each aligned only as it was declared. */
static int next_misalignment(emu_parser *parser, const declared_type *declared, declarator variable) {
    enum { WIDEST_ACCESS = 16 };

    if (!parser->function) return 0;

    const int64_t alignment = SEC_MAX(declared->alignment, SEC_MAX(emu_bytes(declared->type), 1));
    const int64_t start = (parser->shared_top + alignment - 1) / alignment * alignment;
    parser->shared_top = start + variable.bytes;
    return (int)(start % WIDEST_ACCESS);
}

static int declare_shared(emu_parser *parser, const declared_type *declared, declarator variable) {
    emu_module *module = parser->module;
    emu_symbol symbol = {.kind = EMU_SHARED_SYMBOL, .value = EMU_DYNAMIC_SHARED_SLOT};
    if (variable.is_unsized) return emu_declare(&parser->symbols, variable.name, symbol);

    if (variable.bytes > EMU_MOST_SHARED_ARRAY_BYTES)
        return EMU_SYNTAX_ERROR(&parser->lexer, "a shared array is over %d KiB", EMU_MOST_SHARED_ARRAY_BYTES >> 10);
    if (module->shared_slots == EMU_SHARED_SLOTS)
        return EMU_SYNTAX_ERROR(&parser->lexer, "there are over %d shared arrays",
                                EMU_SHARED_SLOTS - EMU_FIRST_STATIC_SHARED_SLOT);

    symbol.value = module->shared_slots;
    SEC_TRY(add_variable(module, &module->shared, &module->shared_slots, variable));
    symbol.misalignment = next_misalignment(parser, declared, variable);
    module->shared[symbol.value].misalignment = symbol.misalignment;
    return emu_declare(&parser->symbols, variable.name, symbol);
}

/* Reads "name", "generic(name)" or either with an offset. */
static int parse_initial_address(emu_parser *parser, uint64_t *address) {
    emu_lexer *lexer = &parser->lexer;
    const bool is_generic = emu_accept(lexer, "generic");
    if (is_generic) SEC_TRY(emu_expect(lexer, "("));

    emu_symbol *symbol;
    SEC_TRY(emu_look_up(&parser->symbols, parser->symbols.scope, lexer->token, &symbol));
    if (!symbol || !emu_fixed_address(symbol, address)) return emu_unexpected(lexer, "a variable or a function");

    emu_take(lexer);
    if (is_generic) SEC_TRY(emu_expect(lexer, ")"));

    int64_t offset;
    SEC_TRY(emu_parse_offset(lexer, &offset));
    *address += (uint64_t)offset;
    return 0;
}

/* A mask picks one byte of an address, as in 0xFF00(name). */
static int parse_initial_value(emu_parser *parser, emu_type type, uint64_t *bits) {
    emu_lexer *lexer = &parser->lexer;
    if (lexer->token.kind == EMU_NAME_TOKEN) return parse_initial_address(parser, bits);

    SEC_TRY(emu_parse_constant(lexer, type, bits));
    if (*bits == 0 || !emu_accept(lexer, "(")) return 0;

    uint64_t address = 0;
    SEC_TRY(parse_initial_address(parser, &address));
    *bits = (address & *bits) >> __builtin_ctzll(*bits);
    return emu_expect(lexer, ")");
}

static int parse_initial_values(emu_parser *parser, emu_type type, uint8_t *bytes, int64_t size) {
    emu_lexer *lexer = &parser->lexer;
    for (int64_t offset = 0;; offset += emu_bytes(type)) {
        while (emu_accept(lexer, "{")) continue;
        if (offset + emu_bytes(type) > size) return EMU_SYNTAX_ERROR(lexer, "a variable has too many initial values");

        uint64_t bits = 0;
        if (!emu_token_is(lexer->token, "}")) SEC_TRY(parse_initial_value(parser, type, &bits));
        memcpy(bytes + offset, &bits, (size_t)emu_bytes(type));

        while (emu_accept(lexer, "}")) continue;
        if (!emu_accept(lexer, ",")) return 0;
    }
}

static int declare_global(emu_parser *parser, const declared_type *declared, declarator variable) {
    emu_module *module = parser->module;
    SEC_TRY(add_variable(module, &module->global, &module->globals, variable));

    emu_variable *global = &module->global[module->globals - 1];
    uint8_t *bytes;
    SEC_TRY(parser->place(parser->placer_context, global, &bytes));

    const emu_symbol symbol = {.kind = EMU_ADDRESS_SYMBOL, .value = (int64_t)global->address};
    SEC_TRY(emu_declare(&parser->symbols, variable.name, symbol));
    return emu_accept(&parser->lexer, "=") ? parse_initial_values(parser, declared->type, bytes, variable.bytes) : 0;
}

static int declare(emu_parser *parser, const declared_type *declared, declarator variable) {
    const emu_token space = declared->space;
    if (emu_token_is(space, ".shared")) return declare_shared(parser, declared, variable);
    if (emu_token_is(space, ".global") || emu_token_is(space, ".const"))
        return declare_global(parser, declared, variable);

    if (!parser->function)
        return EMU_SYNTAX_ERROR(&parser->lexer, "%.*s stands outside a function", (int)space.length, space.text);
    if (emu_token_is(space, ".reg")) return declare_register(parser, declared, variable.name);

    int64_t offset;
    return declare_in_frame(parser, declared, variable, &offset);
}

int emu_parse_declaration(emu_parser *parser) {
    declared_type declared;
    SEC_TRY(parse_type(&parser->lexer, &declared));
    if (!declared.type) return emu_skip_past(&parser->lexer, ";");

    do {
        declarator variable;
        SEC_TRY(parse_declarator(&parser->lexer, &declared, &variable));
        SEC_TRY(declare(parser, &declared, variable));
    } while (emu_accept(&parser->lexer, ","));
    return emu_expect(&parser->lexer, ";");
}
