#include "store/torch/plain.h"

#include "core/text.h"
#include "store/abridged.h"
#include "store/torch/arrays.h"

#include <inttypes.h>
#include <string.h>

/* So many bytes of a string count as one visit. */
enum { BYTES_OF_VISIT = 256, PIECE_BYTES = 1 << 14 };

/* The calls that make a value with nothing in it but their arguments. */
static const char *const plain_callees[] = {
    "torch.Size",
    "torch.device",
    "_codecs.encode",
    "builtins.complex",
    "builtins.set",
    "builtins.frozenset",
    "builtins.bytearray",
    "builtins.bytes",
    "builtins.range",
    "builtins.slice",
    "__builtin__.complex",
    "__builtin__.set",
    "__builtin__.frozenset",
    "__builtin__.bytearray",
    "__builtin__.bytes",
    "__builtin__.xrange",
    "__builtin__.slice",
    "numpy.dtype",
    "torch.serialization._get_layout",
};

int sec_pickle_visit(sec_pickle_walk *walk, int depth) {
    if (depth > SEC_PICKLE_MOST_DEPTH)
        return SEC_FAIL("its pickle is too deep: it has over %d levels of nesting", SEC_PICKLE_MOST_DEPTH);

    walk->visits++;
    if (walk->visits <= SEC_PICKLE_MOST_VISITS) return 0;
    return SEC_FAIL("its pickle is too large: written out, it would have millions of values");
}

static bool is_plain_call(sec_py_value value) {
    if (value.kind != SEC_PY_OBJECT) return false;

    for (int k = 0; k < SEC_COUNT(plain_callees); k++)
        if (sec_py_is_call(value, plain_callees[k])) return true;
    return sec_is_pickled_scalar(value);
}

static bool is_sequence(sec_py_value value) {
    return value.kind == SEC_PY_TUPLE || value.kind == SEC_PY_LIST || value.kind == SEC_PY_SET;
}

int sec_test_plain(sec_pickle_walk *walk, sec_py_value value, int depth, bool *is_plain) {
    *is_plain = !sec_py_has_items(value) || (value.kind == SEC_PY_DICT && value.items->count == 0);
    SEC_TRY(sec_pickle_visit(walk, depth));
    if (is_plain_call(value)) return sec_test_plain(walk, value.object->arguments, depth + 1, is_plain);
    if (!is_sequence(value) || value.items->is_open) return 0;

    int status = 0;
    *is_plain = true;
    value.items->is_open = true;
    for (int k = 0; k < value.items->count && *is_plain && !status; k++)
        status = sec_test_plain(walk, value.items->item[k], depth + 1, is_plain);
    value.items->is_open = false;
    return status;
}

static void add_bytes(sec_abridged *text, const char *bytes, int64_t size, bool is_hexadecimal) {
    if (!is_hexadecimal) sec_abridged_add(text, bytes, size);

    for (int64_t k = 0; k < size && is_hexadecimal; k++) {
        static const char digits[] = "0123456789abcdef";
        const unsigned char byte = (unsigned char)bytes[k];
        sec_abridged_add(text, (const char[]){digits[byte / 16], digits[byte % 16]}, 2);
    }
}

static int add_string(sec_pickle_walk *walk, sec_py_value value, sec_abridged *text) {
    const sec_py_string *string = value.string;
    const bool is_hexadecimal = value.kind == SEC_PY_BIG_INT && string->offset >= 0;
    walk->visits += string->size / BYTES_OF_VISIT;
    if (string->text) add_bytes(text, string->text, string->size, is_hexadecimal);

    for (int64_t done = 0; !string->text && string->offset >= 0 && done < string->size; done += PIECE_BYTES) {
        char piece[PIECE_BYTES];
        const int64_t size = SEC_MIN(PIECE_BYTES, string->size - done);
        SEC_TRY(walk->source.read(walk->source.context, string->offset + done, piece, (size_t)size));
        add_bytes(text, piece, size, is_hexadecimal);
    }
    return 0;
}

static void add_number(sec_py_value value, sec_abridged *text) {
    char number[64] = "";
    if (value.kind == SEC_PY_NONE) SEC_PRINT(number, "None");
    if (value.kind == SEC_PY_BOOL) SEC_PRINT(number, "%s", value.integer ? "True" : "False");
    if (value.kind == SEC_PY_INT) SEC_PRINT(number, "%" PRId64, value.integer);
    if (value.kind == SEC_PY_FLOAT) sec_append_real(number, sizeof number, value.real);
    sec_abridged_add_string(text, number);
}

static int add_value(sec_pickle_walk *walk, sec_py_value value, int depth, sec_abridged *text);

static int add_items(sec_pickle_walk *walk, sec_py_value value, const char *brackets, int depth, sec_abridged *text) {
    sec_abridged_add(text, &brackets[0], 1);
    for (int64_t k = 0; k < sec_py_count(value); k++) {
        if (k > 0) sec_abridged_add_string(text, ", ");
        SEC_TRY(add_value(walk, value.items->item[k], depth + 1, text));
    }
    sec_abridged_add(text, &brackets[1], 1);
    return 0;
}

static int add_object(sec_pickle_walk *walk, sec_py_value value, int depth, sec_abridged *text) {
    char number[128] = "";
    if (sec_is_pickled_scalar(value) && sec_append_pickled_scalar(walk->file, value, number, sizeof number)) {
        sec_abridged_add_string(text, number);
        return 0;
    }
    if (sec_py_is_call(value, "_codecs.encode")) return add_value(walk, sec_py_argument(value, 0), depth + 1, text);

    sec_abridged_add_string(text, sec_py_callee(value));
    return is_plain_call(value) ? add_items(walk, value.object->arguments, "()", depth, text) : 0;
}

/* Inside a list, a string is quoted. */
static int add_value(sec_pickle_walk *walk, sec_py_value value, int depth, sec_abridged *text) {
    SEC_TRY(sec_pickle_visit(walk, depth));
    if (value.kind == SEC_PY_OBJECT) return add_object(walk, value, depth, text);
    if (sec_py_has_items(value)) return add_items(walk, value, value.kind == SEC_PY_DICT ? "{}" : "[]", depth, text);

    if (value.kind < SEC_PY_TEXT) {
        add_number(value, text);
        return 0;
    }

    const char *quote = depth > 0 && (value.kind == SEC_PY_TEXT || value.kind == SEC_PY_BYTES) ? "\"" : "";
    sec_abridged_add_string(text, quote);
    SEC_TRY(add_string(walk, value, text));
    sec_abridged_add_string(text, quote);
    return 0;
}

int sec_plain_text(sec_pickle_walk *walk, sec_py_value value, sec_pool *pool, const char **text) {
    sec_abridged whole;
    sec_abridged_start(&whole);
    *text = "";
    SEC_TRY(add_value(walk, value, 0, &whole));

    *text = sec_abridged_finish(&whole, pool);
    return *text ? 0 : SEC_FAILED;
}
