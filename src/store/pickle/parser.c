/* The table of opcodes, and those that build containers and objects. Python's module pickletools describes them. */
#include "store/pickle/parser.h"

#include "store/pickle/atoms.h"

#include <string.h>

/* As the number of an opcode's operands: all that lie above the latest mark. */
enum { MARKED = -1, NEWEST_PROTOCOL = 5 };

/* Takes some values off the stack. They stay where they are until the next is pushed. */
static int pop(sec_pickle_machine *machine, int wanted, sec_py_items *operands) {
    int64_t count = wanted;
    *operands = (sec_py_items){0};
    SEC_TRY(wanted == MARKED ? sec_pickle_close_mark(machine, &count) : sec_pickle_require(machine, count));

    machine->depth -= count;
    if (count > 0) *operands = (sec_py_items){.item = &machine->stack[machine->depth], .count = (int32_t)count};
    return 0;
}

static int append_all(sec_pickle_machine *machine, sec_py_items *items, const sec_py_items *added) {
    if (items->are_pairs && added->count % 2 != 0) return sec_pickle_fail(machine, "a key has no value");

    for (int k = 0; k < added->count; k++) SEC_TRY(sec_pickle_append(machine, items, added->item[k]));
    return 0;
}

/* A tuple never grows, so it gets just the room that it needs. */
static int make_tuple(sec_pickle_machine *machine, const sec_py_items *items, sec_py_value *tuple) {
    const int64_t bytes = items->count * (int64_t)sizeof *items->item;
    sec_py_items *kept = sec_pickle_allocate(machine, (int64_t)sizeof *kept + bytes);
    *tuple = (sec_py_value){0};
    if (!kept) return SEC_FAILED;

    *kept = (sec_py_items){.item = (sec_py_value *)(kept + 1), .count = items->count};
    if (bytes > 0) memcpy(kept->item, items->item, (size_t)bytes);
    *tuple = (sec_py_value){.kind = SEC_PY_TUPLE, .items = kept};
    return 0;
}

static int build_tuple(sec_pickle_machine *machine, int operands) {
    sec_py_items items;
    sec_py_value tuple;
    SEC_TRY(pop(machine, operands, &items));
    SEC_TRY(make_tuple(machine, &items, &tuple));
    return sec_pickle_push(machine, tuple);
}

static int build_container(sec_pickle_machine *machine, int operands, sec_py_kind kind) {
    sec_py_items first_items;
    SEC_TRY(pop(machine, operands, &first_items));

    sec_py_items *items = sec_pickle_allocate(machine, sizeof *items);
    if (!items) return SEC_FAILED;

    items->are_pairs = kind == SEC_PY_DICT;
    SEC_TRY(append_all(machine, items, &first_items));
    return sec_pickle_push(machine, (sec_py_value){.kind = kind, .items = items});
}

static int build_list(sec_pickle_machine *machine, int operands) {
    return build_container(machine, operands, SEC_PY_LIST);
}

static int build_dict(sec_pickle_machine *machine, int operands) {
    return build_container(machine, operands, SEC_PY_DICT);
}

static int build_set(sec_pickle_machine *machine, int operands) {
    return build_container(machine, operands, SEC_PY_SET);
}

static int extend(sec_pickle_machine *machine, int operands, bool are_pairs) {
    sec_py_items added;
    SEC_TRY(pop(machine, operands, &added));
    SEC_TRY(sec_pickle_require(machine, 1));

    const sec_py_value target = machine->stack[machine->depth - 1];
    if (target.kind == SEC_PY_OBJECT && target.items->count == 0) target.items->are_pairs = are_pairs;

    const bool can_grow = sec_py_has_items(target) && target.kind != SEC_PY_TUPLE && target.kind != SEC_PY_PERSISTENT;
    if (!can_grow || target.items->are_pairs != are_pairs) return sec_pickle_fail(machine, "items have no container");
    return append_all(machine, target.items, &added);
}

static int add_items(sec_pickle_machine *machine, int operands) {
    return extend(machine, operands, false);
}

static int add_pairs(sec_pickle_machine *machine, int operands) {
    return extend(machine, operands, true);
}

static int push_object(sec_pickle_machine *machine, sec_py_value callee, sec_py_value arguments) {
    sec_py_object *object = sec_pickle_allocate(machine, sizeof *object);
    if (!object) return SEC_FAILED;

    object->callee = callee;
    object->arguments = arguments;
    return sec_pickle_push(machine, (sec_py_value){.kind = SEC_PY_OBJECT, .object = object});
}

/* Takes a callee and a tuple of arguments. A third operand has keyword arguments, which then stand beside that tuple.
 */
static int record_call(sec_pickle_machine *machine, int operands) {
    sec_py_items given;
    SEC_TRY(pop(machine, operands, &given));
    if (given.count < 2) return sec_pickle_fail(machine, "a call has no arguments");

    sec_py_value arguments = given.item[1];
    if (given.count > 2) SEC_TRY(make_tuple(machine, &(sec_py_items){.item = given.item + 1, .count = 2}, &arguments));
    return push_object(machine, given.item[0], arguments);
}

/* Python 2's instances have their arguments above the mark. The class is first among them, or is named by two lines. */
static int record_old_instance(sec_pickle_machine *machine, int size_of_name) {
    const bool is_named = size_of_name == SEC_PICKLE_LINE;
    if (is_named) SEC_TRY(sec_pickle_global(machine, SEC_PICKLE_LINE));

    sec_py_items given;
    SEC_TRY(pop(machine, MARKED, &given));
    if (given.count == 0) return sec_pickle_fail(machine, "an instance has no class");

    const sec_py_value callee = given.item[is_named ? given.count - 1 : 0];
    const sec_py_items rest = {.item = is_named ? given.item : given.item + 1, .count = given.count - 1};
    sec_py_value arguments;
    SEC_TRY(make_tuple(machine, &rest, &arguments));
    return push_object(machine, callee, arguments);
}

static int set_state(sec_pickle_machine *machine, int unused) {
    (void)unused;
    SEC_TRY(sec_pickle_require(machine, 2));

    machine->depth--;
    const sec_py_value target = machine->stack[machine->depth - 1];
    if (target.kind != SEC_PY_OBJECT) return sec_pickle_fail(machine, "a state has no object");

    target.object->state = machine->stack[machine->depth];
    return 0;
}

static int record_persistent(sec_pickle_machine *machine, int size) {
    if (size == SEC_PICKLE_LINE) SEC_TRY(sec_pickle_text(machine, size));
    SEC_TRY(sec_pickle_require(machine, 1));
    if (machine->stack[machine->depth - 1].kind != SEC_PY_TUPLE) SEC_TRY(build_tuple(machine, 1));

    sec_py_value *top = &machine->stack[machine->depth - 1];
    top->kind = SEC_PY_PERSISTENT;
    return sec_pickle_append(machine, &machine->persistent, *top);
}

static int open_mark(sec_pickle_machine *machine, int unused) {
    (void)unused;
    sec_py_items *marks = &machine->marks;
    const sec_py_value mark = {.kind = SEC_PY_INT, .integer = machine->depth};
    if (marks->count == machine->most_marks) {
        machine->most_marks++;
        return sec_pickle_append(machine, marks, mark);
    }

    marks->item[marks->count] = mark;
    marks->count++;
    return 0;
}

static int discard(sec_pickle_machine *machine, int operands) {
    sec_py_items discarded;
    return pop(machine, operands, &discarded);
}

static int duplicate(sec_pickle_machine *machine, int unused) {
    (void)unused;
    SEC_TRY(sec_pickle_require(machine, 1));
    return sec_pickle_push(machine, machine->stack[machine->depth - 1]);
}

/* With a size of 0, the key is the next one. */
static int put(sec_pickle_machine *machine, int size) {
    uint64_t key = (uint64_t)machine->memo_count;
    if (size != 0) SEC_TRY(sec_pickle_read_key(machine, size, &key));
    return sec_pickle_memoise(machine, key);
}

static int get(sec_pickle_machine *machine, int size) {
    uint64_t key;
    SEC_TRY(sec_pickle_read_key(machine, size, &key));
    if (key >= (uint64_t)machine->memo_count) return sec_pickle_fail(machine, "it refers to an object that it lacks");
    return sec_pickle_push(machine, machine->memo[key]);
}

static int skip_field(sec_pickle_machine *machine, int size) {
    uint64_t unused;
    return sec_stream_number(machine->stream, size, &unused);
}

static int check_protocol(sec_pickle_machine *machine, int size) {
    uint64_t protocol;
    SEC_TRY(sec_stream_number(machine->stream, size, &protocol));
    if (protocol <= NEWEST_PROTOCOL) return 0;
    return SEC_FAIL("its pickle has protocol %d, and those up to %d are read", (int)protocol, NEWEST_PROTOCOL);
}

static int stop(sec_pickle_machine *machine, int unused) {
    (void)unused;
    machine->has_stopped = true;
    return sec_pickle_require(machine, 1);
}

static const struct {
    int (*run)(sec_pickle_machine *machine, int detail);
    int detail;
} opcodes[256] = {
    [0x80] = {check_protocol, 1},
    [0x95] = {skip_field, 8}, /* FRAME */
    ['.'] = {stop, 0},
    ['('] = {open_mark, 0},
    ['0'] = {discard, 1},
    ['1'] = {discard, MARKED},
    ['2'] = {duplicate, 0},

    ['N'] = {sec_pickle_none, 0},
    [0x88] = {sec_pickle_bool, true},
    [0x89] = {sec_pickle_bool, false},
    ['K'] = {sec_pickle_int, 1},
    ['M'] = {sec_pickle_int, 2},
    ['J'] = {sec_pickle_int, 4},
    ['I'] = {sec_pickle_int, SEC_PICKLE_LINE},
    ['L'] = {sec_pickle_int, SEC_PICKLE_LINE},
    [0x8a] = {sec_pickle_long, 1},
    [0x8b] = {sec_pickle_long, 4},
    ['G'] = {sec_pickle_float, 8},
    ['F'] = {sec_pickle_float, SEC_PICKLE_LINE},

    /* Python 2's strings are taken for text. An array's bytes may be those too. */
    [0x8c] = {sec_pickle_text, 1},
    ['X'] = {sec_pickle_text, 4},
    [0x8d] = {sec_pickle_text, 8},
    ['V'] = {sec_pickle_text, SEC_PICKLE_LINE},
    ['U'] = {sec_pickle_text, 1},
    ['T'] = {sec_pickle_text, 4},
    ['S'] = {sec_pickle_text, SEC_PICKLE_LINE},
    ['C'] = {sec_pickle_bytes, 1},
    ['B'] = {sec_pickle_bytes, 4},
    [0x8e] = {sec_pickle_bytes, 8},
    [0x96] = {sec_pickle_bytes, 8}, /* BYTEARRAY8 */

    [')'] = {build_tuple, 0},
    [0x85] = {build_tuple, 1},
    [0x86] = {build_tuple, 2},
    [0x87] = {build_tuple, 3},
    ['t'] = {build_tuple, MARKED},
    [']'] = {build_list, 0},
    ['l'] = {build_list, MARKED},
    ['}'] = {build_dict, 0},
    ['d'] = {build_dict, MARKED},
    [0x8f] = {build_set, 0},
    [0x91] = {build_set, MARKED},
    ['a'] = {add_items, 1},
    ['e'] = {add_items, MARKED},
    [0x90] = {add_items, MARKED},
    ['s'] = {add_pairs, 2},
    ['u'] = {add_pairs, MARKED},

    ['c'] = {sec_pickle_global, SEC_PICKLE_LINE},
    [0x93] = {sec_pickle_global, 0},
    ['R'] = {record_call, 2},
    [0x81] = {record_call, 2}, /* NEWOBJ */
    [0x92] = {record_call, 3}, /* NEWOBJ_EX */
    ['i'] = {record_old_instance, SEC_PICKLE_LINE},
    ['o'] = {record_old_instance, 0},
    ['b'] = {set_state, 0},
    ['P'] = {record_persistent, SEC_PICKLE_LINE},
    ['Q'] = {record_persistent, 0},

    [0x94] = {put, 0},
    ['q'] = {put, 1},
    ['r'] = {put, 4},
    ['p'] = {put, SEC_PICKLE_LINE},
    ['h'] = {get, 1},
    ['j'] = {get, 4},
    ['g'] = {get, SEC_PICKLE_LINE},
};

static int run_machine(sec_pickle_machine *machine, sec_pickle *pickle) {
    while (!machine->has_stopped) {
        unsigned char opcode;
        SEC_TRY(sec_stream_read(machine->stream, &opcode, 1));
        if (!opcodes[opcode].run) return sec_pickle_fail(machine, "it has an unknown opcode");
        SEC_TRY(opcodes[opcode].run(machine, opcodes[opcode].detail));
    }

    *pickle = (sec_pickle){.root = machine->stack[machine->depth - 1], .persistent = machine->persistent};
    return 0;
}

int sec_pickle_parse(sec_stream_reader *stream, sec_pool *pool, sec_pickle *pickle) {
    sec_pickle_machine machine = {.stream = stream, .pool = pool};
    *pickle = (sec_pickle){0};
    const int status = run_machine(&machine, pickle);
    sec_pickle_machine_close(&machine);
    return status;
}
