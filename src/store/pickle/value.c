#include "store/pickle/value.h"

#include <string.h>

static const sec_py_value NONE = {.kind = SEC_PY_NONE};

sec_py_value sec_py_item(sec_py_value value, int64_t position) {
    return position < sec_py_count(value) ? value.items->item[position] : NONE;
}

sec_py_value sec_py_argument(sec_py_value value, int64_t position) {
    return value.kind == SEC_PY_OBJECT ? sec_py_item(value.object->arguments, position) : NONE;
}

sec_py_value sec_py_member(sec_py_value value, const char *key) {
    const bool has_state = value.kind == SEC_PY_OBJECT && !value.items->are_pairs;
    const sec_py_value pairs = has_state ? value.object->state : value;

    for (int64_t k = 0; k + 1 < sec_py_count(pairs) && pairs.items->are_pairs; k += 2)
        if (strcmp(sec_py_text(pairs.items->item[k]), key) == 0) return pairs.items->item[k + 1];
    return NONE;
}

const char *sec_py_text(sec_py_value value) {
    const bool has_string = value.kind >= SEC_PY_TEXT && value.kind <= SEC_PY_GLOBAL;
    return has_string && value.string->text ? value.string->text : "";
}

/* Before protocol 2, an instance was made by a helper that took its class first. */
const char *sec_py_callee(sec_py_value value) {
    if (value.kind != SEC_PY_OBJECT) return "";

    /* PyTorch's legacy format gives the class of a module as a persistent value, with its source. */
    const sec_py_value callee = value.object->callee;
    const char *name = sec_py_text(callee.kind == SEC_PY_PERSISTENT ? sec_py_item(callee, 1) : callee);
    const bool is_helper = strcmp(name, "copy_reg._reconstructor") == 0 || strcmp(name, "copyreg._reconstructor") == 0;
    return is_helper ? sec_py_text(sec_py_argument(value, 0)) : name;
}

bool sec_py_is_call(sec_py_value value, const char *name) {
    return strcmp(sec_py_callee(value), name) == 0;
}

int sec_py_sizes(sec_py_value value, int most, int64_t *sizes) {
    const sec_py_value tuple = sec_py_is_call(value, "torch.Size") ? sec_py_argument(value, 0) : value;
    if ((tuple.kind != SEC_PY_TUPLE && tuple.kind != SEC_PY_LIST) || tuple.items->count > most) return -1;

    for (int k = 0; k < tuple.items->count; k++) {
        const sec_py_value size = tuple.items->item[k];
        if (size.kind != SEC_PY_INT || size.integer < 0) return -1;
        sizes[k] = size.integer;
    }
    return tuple.items->count;
}
