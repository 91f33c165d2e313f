#include "emu/isa/words.h"

#include <stdlib.h>

typedef struct {
    const char *text;
    size_t length;
} word;

/* Each meaning is merged into the form. */
static const struct {
    const char *word;
    emu_form meaning;
} meanings[] = {
    {"ftz", {.flags = EMU_FTZ}},
    {"sat", {.flags = EMU_SAT}},
    {"satfinite", {.flags = EMU_SATFINITE}},
    {"relu", {.flags = EMU_RELU}},
    {"NaN", {.flags = EMU_KEEPS_NAN}},
    {"cc", {.flags = EMU_SETS_CARRY}},
    {"wrap", {.flags = EMU_WRAP}},
    {"cta", {.flags = EMU_IN_BLOCK}},
    {"aligned", {.flags = EMU_ALIGNED}},
    {"trans", {.flags = EMU_TRANSPOSED}},
    {"shiftamt", {.flags = EMU_SHIFT_AMOUNT}},
    {"noinc", {.flags = EMU_NO_INCREMENT}},
    {"parity", {.flags = EMU_PARITY}},

    {"rz", {.rounding = EMU_TO_ZERO}},
    {"rm", {.rounding = EMU_DOWN}},
    {"rp", {.rounding = EMU_UP}},
    {"rna", {.rounding = EMU_TIES_AWAY}},
    {"rni", {.flags = EMU_TO_INTEGER}},
    {"rzi", {.flags = EMU_TO_INTEGER, .rounding = EMU_TO_ZERO}},
    {"rmi", {.flags = EMU_TO_INTEGER, .rounding = EMU_DOWN}},
    {"rpi", {.flags = EMU_TO_INTEGER, .rounding = EMU_UP}},

    {"eq", {.comparison = EMU_EQUAL}},
    {"ne", {.comparison = EMU_LESS | EMU_GREATER}},
    {"lt", {.comparison = EMU_LESS}},
    {"lo", {.comparison = EMU_LESS}},
    {"le", {.comparison = EMU_LESS | EMU_EQUAL}},
    {"ls", {.comparison = EMU_LESS | EMU_EQUAL}},
    {"gt", {.comparison = EMU_GREATER}},
    {"hi", {.comparison = EMU_GREATER}},
    {"ge", {.comparison = EMU_GREATER | EMU_EQUAL}},
    {"hs", {.comparison = EMU_GREATER | EMU_EQUAL}},
    {"num", {.comparison = EMU_LESS | EMU_EQUAL | EMU_GREATER}},
    {"nan", {.comparison = EMU_UNORDERED}},
    {"equ", {.comparison = EMU_UNORDERED | EMU_EQUAL}},
    {"neu", {.comparison = EMU_UNORDERED | EMU_LESS | EMU_GREATER}},
    {"ltu", {.comparison = EMU_UNORDERED | EMU_LESS}},
    {"leu", {.comparison = EMU_UNORDERED | EMU_LESS | EMU_EQUAL}},
    {"gtu", {.comparison = EMU_UNORDERED | EMU_GREATER}},
    {"geu", {.comparison = EMU_UNORDERED | EMU_GREATER | EMU_EQUAL}},

    {"and", {.operation = EMU_AND}},
    {"or", {.operation = EMU_OR}},
    {"xor", {.operation = EMU_XOR}},
    {"add", {.operation = EMU_ADD}},
    {"min", {.operation = EMU_MIN}},
    {"max", {.operation = EMU_MAX}},
    {"inc", {.operation = EMU_INCREMENT}},
    {"dec", {.operation = EMU_DECREMENT}},
    {"exch", {.operation = EMU_EXCHANGE}},
    {"cas", {.operation = EMU_CAS}},
    {"popc", {.operation = EMU_COUNT}},

    {"global", {.space = EMU_GLOBAL_SPACE}},
    {"const", {.space = EMU_GLOBAL_SPACE}},
    {"shared", {.space = EMU_SHARED_SPACE}},
    {"local", {.space = EMU_LOCAL_SPACE}},

    {"volatile", {.strength = EMU_VOLATILE}},
    {"relaxed", {.strength = EMU_ATOMIC}},
    {"acquire", {.strength = EMU_ATOMIC}},
    {"release", {.strength = EMU_ATOMIC, .flags = EMU_RELEASE}},
    {"acq_rel", {.strength = EMU_ATOMIC, .flags = EMU_RELEASE}},

    {"v2", {.vector = 2}},
    {"v4", {.vector = 4}},
    {"x2", {.vector = 2}},
    {"x4", {.vector = 4}},
};

/* Returns the word at a place in a mnemonic or a list, and moves that place to the next. It is empty at the end. */
static word take_word(const char **place) {
    *place += strspn(*place, ". ");
    const word taken = {.text = *place, .length = strcspn(*place, ". :")};
    *place += strcspn(*place, ". ");
    return taken;
}

static bool are_equal(word a, word b) {
    return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

static bool is_word(word a, const char *text) {
    return are_equal(a, (word){.text = text, .length = strlen(text)});
}

static bool has_word(const char *list, word wanted) {
    for (word each = take_word(&list); each.length; each = take_word(&list))
        if (are_equal(each, wanted)) return true;
    return false;
}

static emu_type take_type(const char **place) {
    for (word each = take_word(place); each.length; each = take_word(place))
        if (emu_type_named(each.text, each.length)) return emu_type_named(each.text, each.length);
    return EMU_NO_TYPE;
}

static bool has_types_of(const char *mnemonic, const char *name) {
    for (emu_type type = take_type(&name); type; type = take_type(&name))
        if (take_type(&mnemonic) != type) return false;
    return true;
}

bool emu_mnemonic_matches(const char *mnemonic, const char *name, const char *words) {
    if (mnemonic[0] != name[0] || !are_equal(take_word(&mnemonic), take_word(&name))) return false;

    const char *place = name;
    for (word required = take_word(&place); required.length; required = take_word(&place))
        if (!has_word(mnemonic, required)) return false;

    place = mnemonic;
    for (word given = take_word(&place); given.length; given = take_word(&place))
        if (!has_word(name, given) && !has_word(words, given)) return false;
    return *place == '\0' && has_types_of(mnemonic, name);
}

static void add_meaning(emu_form *form, const emu_form *meaning) {
    form->flags |= meaning->flags;
    if (meaning->rounding) form->rounding = meaning->rounding;
    if (meaning->comparison) form->comparison = meaning->comparison;
    if (meaning->operation) form->operation = meaning->operation;
    if (meaning->space) form->space = meaning->space;
    if (meaning->strength) form->strength = meaning->strength;
    if (meaning->vector) form->vector = meaning->vector;
}

/* Reads a word such as m16n8k16. */
static void read_shape(word shape, emu_form *form) {
    char *next;
    form->m = (int)strtol(shape.text + 1, &next, 10);
    if (*next == 'n') form->n = (int)strtol(next + 1, &next, 10);
    if (*next == 'k') form->k = (int)strtol(next + 1, &next, 10);
}

int emu_read_words(const char *mnemonic, emu_form *form) {
    int types = 0;
    int layouts = 0;
    form->vector = 1;

    take_word(&mnemonic);
    for (word each = take_word(&mnemonic); each.length; each = take_word(&mnemonic)) {
        const emu_type type = emu_type_named(each.text, each.length);
        if (type && types < EMU_MOST_TYPES) form->type[types] = type;
        if (type) types++;

        const bool is_layout = is_word(each, "row") || is_word(each, "col");
        if (is_layout && layouts < 2) form->is_column_major[layouts] = is_word(each, "col");
        if (is_layout) layouts++;

        if (each.text[0] == 'm' && each.text[1] >= '1' && each.text[1] <= '9') read_shape(each, form);
        for (int k = 0; k < SEC_COUNT(meanings); k++)
            if (is_word(each, meanings[k].word)) add_meaning(form, &meanings[k].meaning);
    }
    return types;
}
