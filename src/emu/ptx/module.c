#include "emu/ptx/module.h"

#include "emu/ptx/body.h"
#include "emu/ptx/declarations.h"
#include "emu/ptx/literals.h"
#include "emu/ptx/operands.h"

#include <stdlib.h>

enum { MOST_THREADS_ALONG_AXIS = 1 << 16 };

/* Gives the function with a name, which is added to the module if it has not been declared before. */
static int function_named(emu_parser *parser, emu_token name, emu_function **function) {
    emu_module *module = parser->module;
    emu_symbol *known;
    SEC_TRY(emu_look_up(&parser->symbols, 0, name, &known));
    if (known && known->kind == EMU_FUNCTION_SYMBOL) {
        *function = module->function[known->value];
        return 0;
    }

    if (module->functions == EMU_MOST_FUNCTIONS)
        return EMU_SYNTAX_ERROR(&parser->lexer, "there are over %d functions", EMU_MOST_FUNCTIONS);
    SEC_TRY(sec_grow((void *)&module->function, module->functions, sizeof(emu_function *)));
    *function = SEC_NEW(&module->pool, emu_function, 1);
    if (!*function) return SEC_FAILED;

    (*function)->name = sec_pool_print(&module->pool, "%.*s", (int)name.length, name.text);
    (*function)->index = (int)module->functions;
    module->function[module->functions] = *function;
    module->functions++;
    if (module->pool.failed) return SEC_FAILED;
    return emu_declare(&parser->symbols, name, (emu_symbol){.kind = EMU_FUNCTION_SYMBOL, .value = (*function)->index});
}

/* Reads a list in parentheses, after the opening one. */
static int parse_parameters(emu_parser *parser) {
    emu_function *function = parser->function;
    while (!emu_accept(&parser->lexer, ")")) {
        if (function->parameters > 0) SEC_TRY(emu_expect(&parser->lexer, ","));
        SEC_TRY(sec_grow(&function->parameter, function->parameters, sizeof *function->parameter));
        SEC_TRY(emu_parse_parameter(parser, &function->parameter[function->parameters]));
        function->parameters++;
    }
    return 0;
}

/* Reads up to three numbers. Those that are left out are 1. */
static int parse_block_size(emu_lexer *lexer, int64_t size[3]) {
    for (int axis = 0; axis < 3; axis++) {
        size[axis] = 1;
        const bool is_given = axis == 0 || emu_accept(lexer, ",");
        if (is_given) SEC_TRY(emu_parse_count(lexer, "a number of threads", MOST_THREADS_ALONG_AXIS, &size[axis]));
    }
    return 0;
}

/* Reads the directives between the parameters and the body. All but two only guide ptxas. */
static int parse_launch_bounds(emu_lexer *lexer, emu_function *function) {
    while (lexer->token.kind == EMU_DIRECTIVE_TOKEN) {
        const emu_token directive = emu_take(lexer);
        int64_t size[3] = {0};
        if (emu_token_is(directive, ".pragma")) SEC_TRY(emu_skip_past(lexer, ";"));
        if (lexer->token.kind == EMU_NUMBER_TOKEN) SEC_TRY(parse_block_size(lexer, size));

        if (emu_token_is(directive, ".maxntid")) function->most_threads = size[0] * size[1] * size[2];
        if (emu_token_is(directive, ".reqntid")) memcpy(function->required_threads, size, sizeof size);
    }
    return 0;
}

/* Starts a function afresh, since it may have been declared before. Its result stands before its name. */
static int start_function(emu_parser *parser, bool is_kernel) {
    emu_lexer ahead = parser->lexer;
    if (emu_accept(&ahead, "(")) SEC_TRY(emu_skip_past(&ahead, ")"));

    emu_token name;
    emu_function *function = NULL;
    SEC_TRY(emu_expect_name(&ahead, &name));
    SEC_TRY(function_named(parser, name, &function));
    if (function->code) return EMU_SYNTAX_ERROR(&ahead, "%.100s is declared after its definition", function->name);

    free(function->parameter);
    *function = (emu_function){
        .name = function->name,
        .index = function->index,
        .is_kernel = is_kernel,
        .rows = EMU_RESERVED_ROWS,
    };
    parser->function = function;
    parser->frame_top = 0;
    parser->shared_top = 0;
    parser->lines.site = 0;
    return emu_open_scope(&parser->symbols);
}

static int parse_function(emu_parser *parser, bool is_kernel) {
    emu_lexer *lexer = &parser->lexer;
    SEC_TRY(start_function(parser, is_kernel));

    if (!is_kernel && emu_accept(lexer, "(")) {
        SEC_TRY(emu_parse_parameter(parser, &parser->function->result));
        SEC_TRY(emu_expect(lexer, ")"));
    }

    emu_token name;
    SEC_TRY(emu_expect_name(lexer, &name));
    if (emu_accept(lexer, "(")) SEC_TRY(parse_parameters(parser));
    SEC_TRY(parse_launch_bounds(lexer, parser->function));
    SEC_TRY(emu_accept(lexer, "{") ? emu_parse_body(parser) : emu_expect(lexer, ";"));

    emu_close_scope(&parser->symbols);
    parser->function = NULL;
    return 0;
}

static int parse_target(emu_lexer *lexer) {
    emu_token name;
    do {
        SEC_TRY(emu_expect_name(lexer, &name));
    } while (emu_accept(lexer, ","));
    return 0;
}

static bool accept_linkage(emu_lexer *lexer) {
    return emu_accept(lexer, ".visible") || emu_accept(lexer, ".extern") || emu_accept(lexer, ".weak") ||
           emu_accept(lexer, ".common");
}

static int parse_directive(emu_parser *parser) {
    emu_lexer *lexer = &parser->lexer;
    if (accept_linkage(lexer)) return 0;
    if (emu_is_state_space(lexer->token)) return emu_parse_declaration(parser);
    if (emu_accept(lexer, ".entry")) return parse_function(parser, true);
    if (emu_accept(lexer, ".func")) return parse_function(parser, false);

    if (emu_accept(lexer, ".target")) return parse_target(lexer);
    if (emu_accept(lexer, ".address_size")) return emu_expect(lexer, "64");
    if (emu_accept(lexer, ".section")) return emu_skip_past(lexer, "}");
    if (emu_accept(lexer, ".pragma") || emu_accept(lexer, ".alias")) return emu_skip_past(lexer, ";");
    if (!emu_token_is(lexer->token, ".version") && !emu_token_is(lexer->token, ".file"))
        return emu_unexpected(lexer, "a directive");

    emu_skip_line(lexer);
    return 0;
}

static int parse_all(emu_parser *parser, const char *text) {
    if (strlen(text) > EMU_MOST_PTX_BYTES) return SEC_FAIL("the PTX is over %d MiB", EMU_MOST_PTX_BYTES >> 20);

    int32_t zero_row;
    SEC_TRY(emu_constant_row(parser, 0, &zero_row));
    SEC_TRY(emu_reserve_shared_slots(parser->module));
    SEC_TRY(emu_lines_open(&parser->lines, text));

    while (parser->lexer.token.kind != EMU_END_TOKEN) SEC_TRY(parse_directive(parser));
    return 0;
}

int emu_parse_module(emu_module *module, const char *text, emu_variable_placer place, void *context) {
    *module = (emu_module){0};
    emu_parser parser = {
        .lexer = emu_lexer_start(text),
        .module = module,
        .lines.module = module,
        .place = place,
        .placer_context = context,
    };
    const int status = parse_all(&parser, text);

    emu_symbols_free(&parser.symbols);
    emu_lines_close(&parser.lines);
    emu_map_free(&parser.constant_rows);
    free(parser.label_use);
    return status;
}

void emu_module_close(emu_module *module) {
    for (int64_t f = 0; f < module->functions; f++) {
        free(module->function[f]->code);
        free(module->function[f]->parameter);
    }

    free((void *)module->function);
    free(module->global);
    free(module->shared);
    free(module->constant);
    free(module->site);
    sec_pool_free(&module->pool);
    *module = (emu_module){0};
}

emu_function *emu_find_kernel(const emu_module *module, const char *name) {
    for (int64_t f = 0; f < module->functions; f++) {
        emu_function *function = module->function[f];
        if (function->is_kernel && function->code && strcmp(function->name, name) == 0) return function;
    }
    return NULL;
}
