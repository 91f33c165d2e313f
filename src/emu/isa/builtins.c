#include "emu/isa/builtins.h"

#include "core/text.h"
#include "emu/machine/access.h"
#include "emu/machine/fault.h"
#include "emu/machine/frames.h"

#include <stdio.h>

enum { LONGEST_TEXT = 2048, LONGEST_FIELD = 32 };

/* The arguments of a printf, each at a multiple of its size. */
typedef struct {
    emu_warp *warp;
    unsigned lane;
    uint64_t next;
} argument_list;

static uint64_t parameter_of(const emu_warp *warp, const emu_function *function, unsigned lane, int index) {
    if (index >= function->parameters) return 0;

    const emu_parameter *parameter = &function->parameter[index];
    uint64_t value = 0;
    memcpy(&value, warp->local.bytes + emu_stack_offset(warp, lane, warp->frame[lane] + parameter->offset),
           (size_t)SEC_MIN(parameter->bytes, 8));
    return value;
}

static uint64_t take_argument(argument_list *arguments, int bytes) {
    const uint64_t address = (arguments->next + (uint64_t)bytes - 1) / (uint64_t)bytes * (uint64_t)bytes;
    arguments->next = address + (uint64_t)bytes;
    return emu_load_one(arguments->warp, arguments->lane, address, bytes);
}

/* Copies the flags, the width and the precision of a conversion, with a number for each star. */
static const char *read_field(const char *format, argument_list *arguments, char field[LONGEST_FIELD]) {
    for (; *format && strchr("-+ #0123456789.*", *format); format++) {
        if (*format == '*')
            sec_append(field, LONGEST_FIELD, "%d", (int)take_argument(arguments, 4) % LONGEST_TEXT);
        else
            sec_append(field, LONGEST_FIELD, "%c", *format);
    }
    return format;
}

/* Appends one conversion, whose format follows its percent sign. Returns what follows it. */
static const char *append_conversion(char *line, const char *format, argument_list *arguments) {
    char field[LONGEST_FIELD] = "";
    format = read_field(format, arguments, field);
    const bool is_long = *format && strchr("lzjt", *format);
    format += strspn(format, "hlzjt");

    const char letter = *format;
    if (!letter) return format;

    char own_format[2 * LONGEST_FIELD];
    const bool is_integer = strchr("diuxXo", letter);
    SEC_PRINT(own_format, "%%%s%s%c", field, is_integer ? "ll" : "", letter);

    if (is_integer) {
        const emu_type short_type = strchr("di", letter) ? EMU_S32 : EMU_U32;
        const uint64_t value =
            is_long ? take_argument(arguments, 8) : emu_extend(take_argument(arguments, 4), short_type);
        sec_append(line, LONGEST_TEXT, own_format, (unsigned long long)value);
    } else if (strchr("fFeEgGaA", letter)) {
        sec_append(line, LONGEST_TEXT, own_format, emu_f64(take_argument(arguments, 8)));
    } else if (letter == 'c') {
        sec_append(line, LONGEST_TEXT, own_format, (int)take_argument(arguments, 4));
    } else if (letter == 'p') {
        sec_append(line, LONGEST_TEXT, "%#llx", (unsigned long long)take_argument(arguments, 8));
    } else if (letter == 's') {
        char text[LONGEST_TEXT];
        emu_load_string(arguments->warp, arguments->lane, take_argument(arguments, 8), text, sizeof text);
        sec_append(line, LONGEST_TEXT, own_format, text);
    } else {
        sec_append(line, LONGEST_TEXT, "%c", letter);
    }
    return format + 1;
}

/* Standard output is for Secant's report. */
static void print(emu_warp *warp, const emu_function *function, unsigned lane) {
    char format[LONGEST_TEXT];
    emu_load_string(warp, lane, parameter_of(warp, function, lane, 0), format, sizeof format);
    argument_list arguments = {.warp = warp, .lane = lane, .next = parameter_of(warp, function, lane, 1)};

    char line[LONGEST_TEXT] = "";
    for (const char *next = format; *next;) {
        const int plain = (int)strcspn(next, "%");
        SEC_APPEND(line, "%.*s", plain, next);
        next += plain;
        if (*next) next = append_conversion(line, next + 1, &arguments);
    }
    fputs(line, stderr);
}

static _Noreturn void fail_assertion(emu_warp *warp, const emu_function *function, unsigned lane) {
    char condition[SEC_EMULATOR_TEXT_SIZE / 2];
    emu_load_string(warp, lane, parameter_of(warp, function, lane, 0), condition, sizeof condition);

    emu_describe_fault(warp->launch->report, warp, lane, "crash", "fails assert(%s)", condition);
    emu_raise_because(warp->launch, "if the kernel does not serve such a case, say so in its limits");
}

void emu_call_builtin(emu_warp *warp, const emu_function *function, unsigned lane) {
    if (strcmp(function->name, "__assertfail") == 0) fail_assertion(warp, function, lane);
    if (strcmp(function->name, "vprintf") != 0) emu_lack(warp, "the device function %.100s", function->name);
    print(warp, function, lane);
}
