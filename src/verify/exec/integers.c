/* The ends of each range come at fixed positions, since that is where bounds are off by one. */
#include "verify/exec/integers.h"

enum {
    UNDECLARED_WIDTH = 8, /* of the range of an i32 or i64, at an end that its signature leaves open */
    IGNORED_EVERY = 4,    /* one index in so many is the ignored one, or is negative if it may be */
    SMALL_EVERY = 3,      /* in a wide range, one number in so many is drawn evenly on a logarithmic scale */
    WIDE_RANGE = 256,
    ZERO_EVERY = 3 /* under SEC_ZEROS and SEC_EMPTY */
};

/* One element that is being drawn. */
typedef struct {
    const sec_operand *operand;
    sec_value_kind kind;
    sec_integer_range range;
    int64_t position;
    double fraction; /* from 0 to below 1 */
    uint64_t hash;   /* for any further choices */
} draw;

static double evenly(const draw *drawn, double least, double most) {
    return fmin(most, least + floor(drawn->fraction * (most - least + 1)));
}

static double clamped(const draw *drawn, double value) {
    return fmin(fmax(value, drawn->range.least), drawn->range.most);
}

static bool is_last(const draw *drawn) {
    return drawn->position == drawn->operand->count - 1;
}

static double mask_at(const draw *drawn) {
    if (drawn->position < 2) return drawn->position == 0;
    return (int)evenly(drawn, 0, 7) % 4 != 0;
}

static double length_at(const draw *drawn) {
    const bool is_emptied = drawn->position == 0 || (drawn->position > 1 && drawn->hash % ZERO_EVERY == 0);
    if (drawn->kind == SEC_EMPTY && is_emptied) return clamped(drawn, 0);

    if (drawn->position == 1) return drawn->range.most;
    if (drawn->position == 2) return clamped(drawn, 1);
    return evenly(drawn, clamped(drawn, 1), drawn->range.most);
}

/* Returns whether an index is to be one that selects nothing. With `blank` values they all are. */
static bool is_left_out(const draw *drawn) {
    if (drawn->kind == SEC_BLANK || drawn->position == 1) return true;
    return drawn->position > 1 && !is_last(drawn) && drawn->hash % IGNORED_EVERY == 0;
}

static double index_at(const draw *drawn) {
    const double first = clamped(drawn, 0);
    const double last = drawn->range.most;
    if (drawn->range.least < first && is_left_out(drawn))
        return drawn->position == 1 ? drawn->range.least : evenly(drawn, drawn->range.least, first - 1);

    const double index = evenly(drawn, first, last);
    if (drawn->kind == SEC_REPEATED) return fmod(index, 5) == 1 ? first : last;
    if (drawn->position == 0) return last;
    return is_last(drawn) ? first : index;
}

/* Returns a number whose distance from zero, or from the end that is nearest to zero, is even on a logarithmic scale.
 */
static double logarithmically(const draw *drawn, double widest) {
    const double centre = clamped(drawn, 0);
    const bool goes_down =
        drawn->range.most == centre || (drawn->range.least < centre && drawn->hash / SMALL_EVERY % 2);
    const double distance = floor(pow(widest + 1, drawn->fraction)) - 1;
    return clamped(drawn, goes_down ? centre - distance : centre + distance);
}

static double number_at(const draw *drawn) {
    const sec_integer_range range = drawn->range;
    switch (drawn->kind) {
    case SEC_TINY: return logarithmically(drawn, 3);
    case SEC_LARGE: return drawn->hash % 2 ? range.least : range.most;
    case SEC_OFFSET: return evenly(drawn, range.most - floor((range.most - range.least) / 16), range.most);
    case SEC_NEGATIVE: return evenly(drawn, range.least, range.least + floor((range.most - range.least) / 16));
    default: break;
    }

    if (drawn->kind == SEC_ZEROS && drawn->hash % ZERO_EVERY == 0) return clamped(drawn, 0);
    if (drawn->operand->count > 2 && drawn->position == 1) return range.most;
    if (drawn->operand->count > 2 && is_last(drawn)) return range.least;

    const bool is_small = range.most - range.least > WIDE_RANGE && drawn->hash % SMALL_EVERY == 0;
    return is_small ? logarithmically(drawn, range.most - range.least) : evenly(drawn, range.least, range.most);
}

/* An i32 or an i64 is often a count or an offset, which could be nothing like as large as its dtype allows. */
static sec_integer_range range_to_draw(const sec_spec *spec, sec_sizes sizes) {
    sec_integer_range range = sec_spec_integers(spec, sizes);
    if (spec->content != SEC_NUMBERS || sec_dtype(spec->dtype)->size == 1) return range;

    if (isinf(spec->low)) range.least = range.most > 0 ? 0 : range.most - (UNDECLARED_WIDTH - 1);
    if (isinf(spec->high)) range.most = fmax(0, range.least) + UNDECLARED_WIDTH - 1;
    return range;
}

void sec_generate_integers(const sec_case_run *run, const sec_operand *operand, sec_value_kind kind, double *values) {
    static double (*const generators[])(const draw *) = {
        [SEC_NUMBERS] = number_at, [SEC_INDEX] = index_at, [SEC_LENGTH] = length_at, [SEC_MASK] = mask_at};

    const sec_spec *spec = operand->spec;
    const sec_sizes sizes = sec_case_sizes(run->test_case);
    const uint64_t key = sec_hash(run->test_case->seed, (uint64_t)operand->tensor);
    draw drawn = {.operand = operand, .kind = kind, .range = range_to_draw(spec, sizes)};

    for (; drawn.position < operand->count; drawn.position++) {
        drawn.hash = sec_hash(key, (uint64_t)drawn.position);

        /* The generator has 32 bits, which are too few for a range of an i64. */
        drawn.fraction = sec_uniform(run->random) + sec_hash_fraction(drawn.hash) * 0x1p-32;

        const bool is_ignored = spec->has_ignored_value && is_left_out(&drawn);
        values[drawn.position] = is_ignored ? sec_spec_ignored_value(spec, sizes) : generators[spec->content](&drawn);
    }
}
