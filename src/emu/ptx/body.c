#include "emu/ptx/body.h"

#include "emu/ptx/declarations.h"
#include "emu/ptx/operands.h"

#include <stdlib.h>

static char *copy_of_token(emu_parser *parser, emu_token token) {
    char *text = SEC_NEW(&parser->module->pool, char, (int64_t)token.length + 1);
    if (text) memcpy(text, token.text, token.length);
    return text;
}

static int note_label_use(emu_parser *parser, emu_token label) {
    SEC_TRY(sec_grow(&parser->label_use, parser->label_uses, sizeof *parser->label_use));
    parser->label_use[parser->label_uses] = (emu_label_use){
        .label = label,
        .scope = parser->symbols.scope,
        .instruction = parser->function->instructions,
    };
    parser->label_uses++;
    return 0;
}

/* Adds an instruction, which has its mnemonic and its guard, to the function. */
static int append(emu_parser *parser, emu_instruction instruction, const emu_operand_list *list) {
    sec_pool *pool = &parser->module->pool;
    const int values = SEC_MAX(list->values, EMU_LEAST_VALUES);
    emu_value *value = SEC_NEW(pool, emu_value, values);
    emu_operand *operand = SEC_NEW(pool, emu_operand, list->operands);
    if (pool->failed) return SEC_FAILED;

    for (int v = 0; v < values; v++) value[v] = v < list->values ? list->value[v] : (emu_value){.row = EMU_ZERO_ROW};
    memcpy(operand, list->operand, (size_t)list->operands * sizeof *operand);
    instruction.value = value;
    instruction.operand = operand;
    instruction.operands = list->operands;
    instruction.site = parser->lines.site;
    if (list->label.length) SEC_TRY(note_label_use(parser, list->label));

    emu_function *function = parser->function;
    SEC_TRY(sec_grow(&function->code, function->instructions, sizeof *function->code));
    function->code[function->instructions] = instruction;
    function->instructions++;
    if (!function->site) function->site = instruction.site;
    return 0;
}

static bool is_clock(emu_token name) {
    return emu_token_is(name, "%clock") || emu_token_is(name, "%clock64") || emu_token_is(name, "%globaltimer");
}

static emu_type last_type_of(const char *mnemonic) {
    const char *dot = strrchr(mnemonic, '.');
    return dot ? emu_type_named(dot + 1, strlen(dot + 1)) : EMU_NO_TYPE;
}

static void start_operand_list(emu_operand_list *list, emu_type type) {
    list->operands = 0;
    list->values = 0;
    list->type = type;
    list->label = (emu_token){0};
}

/* An instruction whose operands cannot be read is kept, and is a failure only if it runs. */
static int parse_instruction(emu_parser *parser) {
    emu_lexer *lexer = &parser->lexer;
    emu_instruction instruction = {.has_guard = emu_accept(lexer, "@")};
    if (instruction.has_guard) SEC_TRY(emu_parse_guard(parser, &instruction.guard));

    emu_token mnemonic;
    SEC_TRY(emu_expect_name(lexer, &mnemonic));
    instruction.mnemonic = copy_of_token(parser, mnemonic);
    if (!instruction.mnemonic) return SEC_FAILED;

    emu_operand_list list;
    start_operand_list(&list, last_type_of(instruction.mnemonic));
    const int status = emu_parse_operands(parser, &list);
    if (status && status != SEC_UNSUPPORTED) return status;
    if (status) instruction.unknown = copy_of_token(parser, list.unknown);

    if (list.label.length && is_clock(list.label) && strncmp(instruction.mnemonic, "mov.", strlen("mov.")) == 0) {
        instruction.mnemonic = EMU_READ_CLOCK;
        list.label.length = 0;
    }

    SEC_TRY(emu_skip_past(lexer, ";"));
    return append(parser, instruction, &list);
}

static int append_jump(emu_parser *parser, const char *mnemonic, emu_token label) {
    emu_operand_list list;
    start_operand_list(&list, EMU_NO_TYPE);
    list.operand[0] = (emu_operand){.kind = EMU_LABEL};
    list.operands = 1;
    list.label = label;
    return append(parser, (emu_instruction){.mnemonic = mnemonic}, &list);
}

static int declare_label(emu_parser *parser, emu_token name) {
    const emu_symbol label = {.kind = EMU_LABEL_SYMBOL, .value = parser->function->instructions};
    return emu_declare(&parser->symbols, name, label);
}

/* The table of jumps stands in the code, behind a jump over it. */
static int parse_branch_targets(emu_parser *parser, emu_token name) {
    emu_function *function = parser->function;
    const int64_t jump_over = function->instructions;
    SEC_TRY(append_jump(parser, "bra", (emu_token){0}));
    SEC_TRY(declare_label(parser, name));

    do {
        emu_token target;
        SEC_TRY(emu_expect_name(&parser->lexer, &target));
        SEC_TRY(append_jump(parser, EMU_TABLE_JUMP, target));
    } while (emu_accept(&parser->lexer, ","));

    function->code[jump_over].target = (int32_t)function->instructions;
    return emu_expect(&parser->lexer, ";");
}

static bool starts_label(emu_lexer lexer) {
    return emu_take(&lexer).kind == EMU_NAME_TOKEN && emu_token_is(lexer.token, ":");
}

static int parse_label(emu_parser *parser) {
    emu_lexer *lexer = &parser->lexer;
    const emu_token name = emu_take(lexer);
    emu_take(lexer);
    if (emu_accept(lexer, ".branchtargets")) return parse_branch_targets(parser, name);

    SEC_TRY(declare_label(parser, name));
    const bool describes_call = emu_accept(lexer, ".callprototype") || emu_accept(lexer, ".calltargets");
    return describes_call ? emu_skip_past(lexer, ";") : 0;
}

static int parse_statement(emu_parser *parser) {
    emu_lexer *lexer = &parser->lexer;
    if (emu_accept(lexer, ";") || emu_accept(lexer, ".extern")) return 0;
    if (emu_accept(lexer, ".loc")) return emu_parse_location(&parser->lines, lexer);
    if (emu_accept(lexer, ".pragma")) return emu_skip_past(lexer, ";");
    if (emu_is_state_space(lexer->token)) return emu_parse_declaration(parser);
    return starts_label(*lexer) ? parse_label(parser) : parse_instruction(parser);
}

/* Reads up to the brace that closes a scope. */
static int parse_scope(emu_parser *parser, int depth) {
    emu_lexer *lexer = &parser->lexer;
    if (depth > EMU_MOST_NESTING) return EMU_SYNTAX_ERROR(lexer, "braces are over %d deep", EMU_MOST_NESTING);

    const int64_t frame_top = parser->frame_top;
    SEC_TRY(emu_open_scope(&parser->symbols));
    while (!emu_accept(lexer, "}"))
        SEC_TRY(emu_accept(lexer, "{") ? parse_scope(parser, depth + 1) : parse_statement(parser));

    emu_close_scope(&parser->symbols);
    parser->frame_top = frame_top;
    return 0;
}

/* A name that turns out to be no label is most likely a special register that the emulator lacks. */
static int resolve_label(emu_parser *parser, const emu_label_use *use) {
    emu_instruction *instruction = &parser->function->code[use->instruction];
    emu_symbol *symbol;
    SEC_TRY(emu_look_up(&parser->symbols, use->scope, use->label, &symbol));

    if (symbol && symbol->kind == EMU_LABEL_SYMBOL)
        instruction->target = (int32_t)symbol->value;
    else
        instruction->unknown = copy_of_token(parser, use->label);
    return parser->module->pool.failed ? SEC_FAILED : 0;
}

int emu_parse_body(emu_parser *parser) {
    parser->label_uses = 0;
    SEC_TRY(parse_scope(parser, 1));

    /* A thread may run off the end. */
    emu_operand_list nothing;
    start_operand_list(&nothing, EMU_NO_TYPE);
    SEC_TRY(append(parser, (emu_instruction){.mnemonic = "ret"}, &nothing));

    for (int64_t k = 0; k < parser->label_uses; k++) SEC_TRY(resolve_label(parser, &parser->label_use[k]));
    return 0;
}
