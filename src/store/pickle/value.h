/* The values of a Python pickle, as data. A call is only recorded, with its callee's name and its arguments. */
#ifndef SEC_STORE_PICKLE_VALUE_H
#define SEC_STORE_PICKLE_VALUE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    SEC_PY_NONE,
    SEC_PY_BOOL,
    SEC_PY_INT,
    SEC_PY_FLOAT,

    /* These have a `string`. */
    SEC_PY_TEXT,
    SEC_PY_BYTES,
    SEC_PY_BIG_INT, /* of over 64 bits, as its bytes */
    SEC_PY_GLOBAL,  /* the name of a class or a function, as "torch.Size" */

    /* These have `items`. */
    SEC_PY_TUPLE,
    SEC_PY_LIST,
    SEC_PY_SET,
    SEC_PY_DICT,
    SEC_PY_PERSISTENT, /* its items are those of the tuple that names an object outside the pickle */
    SEC_PY_OBJECT      /* the result of a call; it is an `object` too */
} sec_py_kind;

/* A longer string is left in the file. */
enum { SEC_PY_LONGEST_KEPT_STRING = 8192 };

typedef struct {
    const char *text; /* with a zero after it; NULL if it is long */
    int64_t size;
    int64_t offset; /* in the pickle's source */
} sec_py_string;

typedef struct {
    struct sec_py_value *item;
    int32_t count;
    bool are_pairs; /* keys and values take turns */
    bool is_open;   /* for whoever walks the values, to notice a cycle */
} sec_py_items;

typedef struct sec_py_value {
    sec_py_kind kind;

    union {
        int64_t integer;
        double real;
        const sec_py_string *string;
        sec_py_items *items;
        struct sec_py_object *object;
    };
} sec_py_value;

typedef struct sec_py_object {
    sec_py_items items; /* that were put into it, as into a subclass of list or dict */
    sec_py_value callee;
    sec_py_value arguments;
    sec_py_value state;
} sec_py_object;

/* The functions below take a value of any kind, and give None, "" or false where it lacks what is asked for. */

static inline bool sec_py_has_items(sec_py_value value) {
    return value.kind >= SEC_PY_TUPLE;
}

static inline int64_t sec_py_count(sec_py_value value) {
    return sec_py_has_items(value) ? value.items->count : 0;
}

sec_py_value sec_py_item(sec_py_value value, int64_t position);

/* Returns the argument of a call at a position. */
sec_py_value sec_py_argument(sec_py_value value, int64_t position);

/* Returns the value of a dict under a key, or that of an object's attribute. */
sec_py_value sec_py_member(sec_py_value value, const char *key);

/* Returns a short string, or the name of a global. */
const char *sec_py_text(sec_py_value value);

/* Returns the name of the class or the function that made an object. */
const char *sec_py_callee(sec_py_value value);

/* Returns whether a value was made by the callee of this name. */
bool sec_py_is_call(sec_py_value value, const char *name);

/* Gives the numbers of a tuple or a torch.Size, none of which may be negative. Returns their count, or -1 if it is no
 * such thing or has over `most`. */
int sec_py_sizes(sec_py_value value, int most, int64_t *sizes);

#endif
