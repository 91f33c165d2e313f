#include "store/pickle/atoms.h"

#include "core/text.h"
#include "store/io.h"

#include <stdio.h>
#include <string.h>

typedef char line_of_text[SEC_PY_LONGEST_KEPT_STRING];

static int read_line(sec_pickle_machine *machine, line_of_text line) {
    for (size_t length = 0; length < sizeof(line_of_text); length++) {
        SEC_TRY(sec_stream_read(machine->stream, &line[length], 1));
        if (line[length] != '\n') continue;

        line[length] = '\0';
        return 0;
    }
    return sec_pickle_fail(machine, "a line is too long");
}

static int push_integer(sec_pickle_machine *machine, sec_py_kind kind, int64_t integer) {
    return sec_pickle_push(machine, (sec_py_value){.kind = kind, .integer = integer});
}

/* Pushes a string, and gives the room for its text, or NULL if it is too long to keep. */
static int push_string(sec_pickle_machine *machine, sec_py_kind kind, int64_t offset, int64_t size, char **text) {
    const bool is_kept = size <= SEC_PY_LONGEST_KEPT_STRING;
    sec_py_string *string = sec_pickle_allocate(machine, (int64_t)sizeof *string + (is_kept ? size + 1 : 0));
    *text = string && is_kept ? (char *)(string + 1) : NULL;
    if (!string) return SEC_FAILED;

    *string = (sec_py_string){.text = *text, .size = size, .offset = offset};
    return sec_pickle_push(machine, (sec_py_value){.kind = kind, .string = string});
}

static int read_string(sec_pickle_machine *machine, sec_py_kind kind, uint64_t size) {
    sec_stream_reader *stream = machine->stream;
    char *text;
    SEC_TRY(sec_stream_require(stream, size));
    SEC_TRY(push_string(machine, kind, stream->position, (int64_t)size, &text));
    if (text) return sec_stream_read(stream, text, (int64_t)size);

    stream->position += (int64_t)size;
    return 0;
}

/* Protocol 0 escapes its strings, and they are left so. An array in it cannot be read, which the offset -1 says. */
static int push_copy(sec_pickle_machine *machine, sec_py_kind kind, const char *original) {
    const size_t size = strlen(original);
    char *text;
    SEC_TRY(push_string(machine, kind, -1, (int64_t)size, &text));
    if (text) memcpy(text, original, size + 1);
    return 0;
}

static int read_sized_string(sec_pickle_machine *machine, sec_py_kind kind, int field_size) {
    if (field_size == SEC_PICKLE_LINE) {
        line_of_text line;
        SEC_TRY(read_line(machine, line));
        return push_copy(machine, kind, line);
    }

    uint64_t size;
    SEC_TRY(sec_stream_number(machine->stream, field_size, &size));
    return read_string(machine, kind, size);
}

int sec_pickle_read_key(sec_pickle_machine *machine, int size, uint64_t *key) {
    *key = 0;
    if (size != SEC_PICKLE_LINE) return sec_stream_number(machine->stream, size, key);

    line_of_text line;
    int64_t number;
    SEC_TRY(read_line(machine, line));
    if (!sec_parse_integer(line, &number)) return sec_pickle_fail(machine, "a key is no number");

    *key = (uint64_t)number;
    return 0;
}

int sec_pickle_none(sec_pickle_machine *machine, int unused) {
    (void)unused;
    return push_integer(machine, SEC_PY_NONE, 0);
}

int sec_pickle_bool(sec_pickle_machine *machine, int value) {
    return push_integer(machine, SEC_PY_BOOL, value);
}

/* False and True are written 00 and 01, and a long ends with L. */
static int read_decimal(sec_pickle_machine *machine) {
    line_of_text line;
    SEC_TRY(read_line(machine, line));
    if (strcmp(line, "00") == 0 || strcmp(line, "01") == 0) return sec_pickle_bool(machine, line[1] == '1');

    int64_t integer;
    line[strcspn(line, "L")] = '\0';
    if (sec_parse_integer(line, &integer)) return push_integer(machine, SEC_PY_INT, integer);
    return push_copy(machine, SEC_PY_BIG_INT, line);
}

/* Only the field of 4 bytes has a sign. */
int sec_pickle_int(sec_pickle_machine *machine, int size) {
    if (size == SEC_PICKLE_LINE) return read_decimal(machine);

    uint64_t bits;
    SEC_TRY(sec_stream_number(machine->stream, size, &bits));
    return push_integer(machine, SEC_PY_INT, size == 4 ? (int32_t)bits : (int64_t)bits);
}

int sec_pickle_long(sec_pickle_machine *machine, int size) {
    uint64_t length;
    SEC_TRY(sec_stream_number(machine->stream, size, &length));
    if (length > sizeof(int64_t)) return read_string(machine, SEC_PY_BIG_INT, length);

    uint64_t bits;
    SEC_TRY(sec_stream_number(machine->stream, (int)length, &bits));
    const uint64_t sign = length > 0 ? UINT64_C(1) << (8 * length - 1) : 0;
    return push_integer(machine, SEC_PY_INT, (int64_t)((bits ^ sign) - sign));
}

int sec_pickle_float(sec_pickle_machine *machine, int size) {
    sec_py_value value = {.kind = SEC_PY_FLOAT};
    if (size == SEC_PICKLE_LINE) {
        line_of_text line;
        const char *end;
        SEC_TRY(read_line(machine, line));
        value.real = sec_strtod(line, &end);
        return sec_pickle_push(machine, value);
    }

    uint64_t bits;
    SEC_TRY(sec_stream_number(machine->stream, size, &bits));
    bits = __builtin_bswap64(bits);
    memcpy(&value.real, &bits, sizeof bits);
    return sec_pickle_push(machine, value);
}

int sec_pickle_text(sec_pickle_machine *machine, int size) {
    return read_sized_string(machine, SEC_PY_TEXT, size);
}

int sec_pickle_bytes(sec_pickle_machine *machine, int size) {
    return read_sized_string(machine, SEC_PY_BYTES, size);
}

int sec_pickle_global(sec_pickle_machine *machine, int size) {
    if (size == SEC_PICKLE_LINE) {
        SEC_TRY(sec_pickle_text(machine, size));
        SEC_TRY(sec_pickle_text(machine, size));
    }
    SEC_TRY(sec_pickle_require(machine, 2));

    machine->depth -= 2;
    const sec_py_value *words = &machine->stack[machine->depth];
    line_of_text name;
    SEC_PRINT(name, "%s.%s", sec_py_text(words[0]), sec_py_text(words[1]));
    return push_copy(machine, SEC_PY_GLOBAL, name);
}
