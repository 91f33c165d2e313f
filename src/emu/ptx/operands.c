#include "emu/ptx/operands.h"

#include "emu/ptx/addresses.h"
#include "emu/ptx/declarations.h"
#include "emu/ptx/literals.h"

/* cooperative_groups.h finds the counter of its grid's barrier through %envreg1 and %envreg2. */
static const char *const special_names[EMU_FRAME_ADDRESS] = {
    [EMU_THREAD_INDEX] = "%tid.x",
    [EMU_THREAD_INDEX + 1] = "%tid.y",
    [EMU_THREAD_INDEX + 2] = "%tid.z",
    [EMU_BLOCK_SIZE] = "%ntid.x",
    [EMU_BLOCK_SIZE + 1] = "%ntid.y",
    [EMU_BLOCK_SIZE + 2] = "%ntid.z",
    [EMU_BLOCK_INDEX] = "%ctaid.x",
    [EMU_BLOCK_INDEX + 1] = "%ctaid.y",
    [EMU_BLOCK_INDEX + 2] = "%ctaid.z",
    [EMU_GRID_SIZE] = "%nctaid.x",
    [EMU_GRID_SIZE + 1] = "%nctaid.y",
    [EMU_GRID_SIZE + 2] = "%nctaid.z",
    [EMU_LANE] = "%laneid",
    [EMU_LANE_MASK_EQ] = "%lanemask_eq",
    [EMU_LANE_MASK_LT] = "%lanemask_lt",
    [EMU_LANE_MASK_LE] = "%lanemask_le",
    [EMU_LANE_MASK_GT] = "%lanemask_gt",
    [EMU_LANE_MASK_GE] = "%lanemask_ge",
    [EMU_WARP_INDEX] = "%warpid",
    [EMU_WARPS_OF_MULTIPROCESSOR] = "%nwarpid",
    [EMU_MULTIPROCESSOR_INDEX] = "%smid",
    [EMU_MULTIPROCESSOR_COUNT] = "%nsmid",
    [EMU_DYNAMIC_SHARED_BYTES] = "%dynamic_smem_size",
    [EMU_GRID_WORKSPACE_HIGH] = "%envreg1",
    [EMU_GRID_WORKSPACE_LOW] = "%envreg2",
};

int emu_constant_row(emu_parser *parser, uint64_t bits, int32_t *row) {
    emu_module *module = parser->module;
    if (!emu_map_get(&parser->constant_rows, bits)) {
        if (module->constants == EMU_MOST_CONSTANTS)
            return EMU_SYNTAX_ERROR(&parser->lexer, "there are over %d constants", EMU_MOST_CONSTANTS);
        SEC_TRY(sec_grow(&module->constant, module->constants, sizeof *module->constant));

        for (int lane = 0; lane < EMU_LANES; lane++) module->constant[module->constants][lane] = bits;
        module->constants++;
        SEC_TRY(emu_map_set(&parser->constant_rows, bits, module->constants));
    }

    *row = ~(int32_t)(emu_map_get(&parser->constant_rows, bits) - 1);
    return 0;
}

/* Gives a register a row at its first use, since most that are declared are never used. */
static int new_row(emu_parser *parser, int32_t *row) {
    emu_function *function = parser->function;
    if (function->rows == EMU_MOST_REGISTERS)
        return EMU_SYNTAX_ERROR(&parser->lexer, "a function uses over %d registers", EMU_MOST_REGISTERS);

    *row = function->rows;
    function->rows++;
    return 0;
}

static int read_special(emu_parser *parser, emu_special_register special, emu_value *value) {
    int32_t *row = &parser->function->special_row[special];
    if (!*row) SEC_TRY(new_row(parser, row));

    value->row = *row;
    value->bytes = sizeof(uint64_t);
    return 0;
}

static int read_register(emu_parser *parser, emu_symbol *symbol, emu_value *value) {
    value->row = (int32_t)symbol->value;
    value->bytes = (uint8_t)symbol->bytes;
    if (!value->row) SEC_TRY(new_row(parser, &value->row));

    symbol->value = value->row;
    return 0;
}

static void count_shared_array(emu_parser *parser, emu_variable *array) {
    if (array->latest_user != parser->function) parser->function->shared_bytes += array->bytes;
    array->latest_user = parser->function;
}

/* Reads the name of a variable, which may have an offset, as its address. */
static int read_variable(emu_parser *parser, emu_symbol symbol, emu_value *value, emu_operand_kind *kind) {
    int64_t offset;
    SEC_TRY(emu_parse_offset(&parser->lexer, &offset));
    if (symbol.kind == EMU_SHARED_SYMBOL) count_shared_array(parser, &parser->module->shared[symbol.value]);

    uint64_t address;
    if (emu_fixed_address(&symbol, &address)) {
        *kind = EMU_CONSTANT;
        return emu_constant_row(parser, address + (uint64_t)offset, &value->row);
    }

    *kind = EMU_FRAME_VARIABLE;
    value->offset = (int64_t)((uint64_t)symbol.value + (uint64_t)offset);
    return read_special(parser, EMU_FRAME_ADDRESS, value);
}

/* Reads a name that nothing has declared. */
static int read_predefined(emu_parser *parser, emu_token name, emu_value *value, emu_operand_kind *kind) {
    *kind = EMU_CONSTANT;
    for (int special = 0; special < SEC_COUNT(special_names); special++)
        if (emu_token_is(name, special_names[special])) return read_special(parser, special, value);
    if (emu_token_is(name, "WARP_SZ")) return emu_constant_row(parser, EMU_LANES, &value->row);
    if (emu_token_is(name, "%reserved_smem_offset_1"))
        return emu_constant_row(parser, emu_slot_address(EMU_RESERVED_SHARED_SLOT, EMU_SHARED_SLOT_BITS), &value->row);

    *kind = emu_token_is(name, "_") ? EMU_REGISTER : EMU_LABEL;
    *value = (emu_value){.row = EMU_SINK_ROW, .bytes = sizeof(uint64_t)};
    return 0;
}

static int parse_value(emu_parser *parser, emu_type type, emu_value *value, emu_operand_kind *kind) {
    emu_lexer *lexer = &parser->lexer;
    *value = (emu_value){.is_negated = emu_accept(lexer, "!"), .bytes = sizeof(uint64_t)};
    *kind = EMU_CONSTANT;

    if (lexer->token.kind != EMU_NAME_TOKEN) {
        uint64_t bits;
        if (emu_parse_constant(lexer, type, &bits)) return SEC_UNSUPPORTED;
        return emu_constant_row(parser, bits, &value->row);
    }

    const emu_token name = emu_take(lexer);
    emu_symbol *symbol;
    SEC_TRY(emu_look_up(&parser->symbols, parser->symbols.scope, name, &symbol));
    if (!symbol || symbol->kind == EMU_LABEL_SYMBOL) return read_predefined(parser, name, value, kind);
    if (symbol->kind != EMU_REGISTER_SYMBOL) return read_variable(parser, *symbol, value, kind);

    *kind = EMU_REGISTER;
    return read_register(parser, symbol, value);
}

/* Adds a value to the list's last operand. */
static int add_value(emu_parser *parser, emu_operand_list *list, emu_operand_kind *kind) {
    list->unknown = parser->lexer.token;
    if (list->values == EMU_MOST_VALUES) return SEC_UNSUPPORTED;
    SEC_TRY(parse_value(parser, list->type, &list->value[list->values], kind));

    list->values++;
    list->operand[list->operands].count++;
    return 0;
}

static int parse_address(emu_parser *parser, emu_operand_list *list) {
    emu_operand_kind kind;
    SEC_TRY(add_value(parser, list, &kind));
    if (kind == EMU_LABEL) return SEC_UNSUPPORTED;

    if (kind == EMU_REGISTER) SEC_TRY(emu_parse_offset(&parser->lexer, &list->value[list->values - 1].offset));
    list->operand[list->operands].kind = EMU_ADDRESS;
    return emu_accept(&parser->lexer, "]") ? 0 : SEC_UNSUPPORTED;
}

/* A vector of one value is that value. */
static int parse_vector(emu_parser *parser, emu_operand_list *list) {
    emu_operand *operand = &list->operand[list->operands];
    operand->kind = EMU_REGISTERS;

    emu_operand_kind kind;
    do {
        SEC_TRY(add_value(parser, list, &kind));
        if (kind != EMU_REGISTER && kind != EMU_CONSTANT) return SEC_UNSUPPORTED;
        if (kind == EMU_CONSTANT) operand->kind = EMU_VECTOR;
    } while (emu_accept(&parser->lexer, ","));

    if (operand->count == 1) operand->kind = kind;
    return emu_accept(&parser->lexer, "}") ? 0 : SEC_UNSUPPORTED;
}

static int parse_arguments(emu_parser *parser, emu_operand_list *list) {
    list->operand[list->operands].kind = EMU_ARGUMENTS;
    while (!emu_accept(&parser->lexer, ")")) {
        emu_operand_kind kind;
        SEC_TRY(add_value(parser, list, &kind));
        if (kind != EMU_FRAME_VARIABLE) return SEC_UNSUPPORTED;
        emu_accept(&parser->lexer, ",");
    }
    return 0;
}

/* Tells the arguments of a call from an expression in parentheses. */
static bool starts_arguments(emu_lexer lexer) {
    return emu_accept(&lexer, "(") && (lexer.token.kind == EMU_NAME_TOKEN || emu_token_is(lexer.token, ")"));
}

static int parse_operand(emu_parser *parser, emu_operand_list *list) {
    emu_lexer *lexer = &parser->lexer;
    if (emu_accept(lexer, "[")) return parse_address(parser, list);
    if (emu_accept(lexer, "{")) return parse_vector(parser, list);
    if (starts_arguments(*lexer)) {
        emu_take(lexer);
        return parse_arguments(parser, list);
    }

    emu_operand *operand = &list->operand[list->operands];
    SEC_TRY(add_value(parser, list, &operand->kind));
    if (operand->kind == EMU_LABEL) list->label = list->unknown;
    if (operand->kind != EMU_REGISTER || !emu_accept(lexer, "|")) return 0;

    emu_operand_kind second;
    SEC_TRY(add_value(parser, list, &second));
    operand->kind = EMU_PAIR;
    return second == EMU_REGISTER ? 0 : SEC_UNSUPPORTED;
}

int emu_parse_operands(emu_parser *parser, emu_operand_list *list) {
    emu_lexer *lexer = &parser->lexer;
    while (!emu_token_is(lexer->token, ";")) {
        list->unknown = lexer->token;
        if (list->operands == EMU_MOST_OPERANDS) return SEC_UNSUPPORTED;
        if (list->operands > 0 && !emu_accept(lexer, ",")) return SEC_UNSUPPORTED;

        list->operand[list->operands] = (emu_operand){.first = (uint16_t)list->values};
        SEC_TRY(parse_operand(parser, list));
        list->operands++;
    }
    return 0;
}

int emu_parse_guard(emu_parser *parser, emu_value *guard) {
    const emu_lexer start = parser->lexer;
    emu_operand_kind kind;
    const int status = parse_value(parser, EMU_PRED, guard, &kind);
    if (status == SEC_FAILED) return status;

    return status == 0 && kind == EMU_REGISTER ? 0 : emu_unexpected(&start, "a predicate");
}
