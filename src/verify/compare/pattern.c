#include "verify/compare/pattern.h"

#include "core/compare.h"
#include "core/text.h"

#include <inttypes.h>
#include <strings.h>

typedef struct {
    sec_evidence e;
    sec_finding *finding;
    int64_t count, telling, right; /* telling: known, and far enough from zero; right: of those */
    sec_tally tally;
} study;

/* An axis, or with axis -1 the elements in their order in memory. */
typedef struct {
    int64_t size, stride;
    char name[80];
} line;

bool sec_is_time(const char *name) {
    static const char *const names[] = {"t", "time", "steps", "seq", "seq_len", "seqlen"};
    for (int k = 0; name && k < SEC_COUNT(names); k++)
        if (strcasecmp(name, names[k]) == 0) return true;
    return false;
}

static bool is_known(const study *s, int64_t i) { return s->e.bound[i] < INFINITY; }
static bool is_wrong(const study *s, int64_t i) {
    return is_known(s, i) && !sec_agree(s->e.got[i], s->e.expected[i], s->e.bound[i]);
}
static bool is_telling(const study *s, int64_t i) {
    return is_wrong(s, i) || fabs(s->e.expected[i]) > 2 * s->e.bound[i];
}

static line line_of(const study *s, int axis) {
    line l = {axis < 0 ? s->count : s->e.shape->shape[axis], axis < 0 ? 1 : s->e.shape->stride[axis], "in memory"};
    if (axis >= 0) SEC_PRINT(l.name, "along axis %d", axis);
    if (axis >= 0 && s->e.axis_name[axis]) SEC_APPEND(l.name, " (%s)", s->e.axis_name[axis]);
    return l;
}

static int64_t place(const line *l, int64_t i) { return i / l->stride % l->size; }

/* The places along a line that the wrong elements span, and those that the telling, right ones do. */
typedef struct {
    int64_t first_wrong, last_wrong, first_right, last_right;
} spread;

static spread spread_of(const study *s, const line *l) {
    spread p = {l->size, -1, l->size, -1};
    for (int64_t i = 0; i < s->count; i++) {
        int64_t at = place(l, i);
        if (is_wrong(s, i))
            p.first_wrong = SEC_MIN(p.first_wrong, at), p.last_wrong = SEC_MAX(p.last_wrong, at);
        else if (is_telling(s, i))
            p.first_right = SEC_MIN(p.first_right, at), p.last_right = SEC_MAX(p.last_right, at);
    }
    return p;
}

/* The share of the telling elements from `first` up to `end` that are wrong. */
static double density(const study *s, const line *l, int64_t first, int64_t end) {
    double wrong = 0, telling = 0;
    for (int64_t i = 0; i < s->count; i++)
        if (place(l, i) >= first && place(l, i) < end) wrong += is_wrong(s, i), telling += is_telling(s, i);
    return telling ? wrong / telling : 0;
}

static bool is_multiple(const study *s, double factor, bool only_wrong) {
    for (int64_t i = 0; i < s->count; i++)
        if ((only_wrong ? is_wrong(s, i) : is_known(s, i)) &&
            !sec_agree(s->e.got[i], factor * s->e.expected[i], factor == 0 ? 0 : s->e.bound[i] * (1 + fabs(factor))))
            return false;
    return true;
}

/* The least-squares factor over the wrong elements, if it explains them; 1 if it does not. */
static double fit_factor(study *s, bool only_wrong) {
    double product = 0, square = 0;
    for (int64_t i = 0; i < s->count; i++) {
        if (!is_wrong(s, i)) continue;
        double unit = fmax(s->e.bound[i], 1e-30 * fabs(s->e.expected[i]) + 1e-300), expected = s->e.expected[i] / unit;
        product += s->e.got[i] / unit * expected;
        square += expected * expected;
    }
    if (is_multiple(s, 0, only_wrong)) return 0;
    if (is_multiple(s, -1, only_wrong)) return -1;
    double factor = product / square;
    s->tally.tolerance = (1 + fabs(factor)) * sqrt((double)s->tally.wrong / square);
    /* A factor that is barely off 1 fits any small error. */
    return fabs(factor - 1) > 1.5 * s->tally.tolerance && fabs(factor) > s->tally.tolerance &&
                   is_multiple(s, factor, only_wrong)
               ? factor
               : 1;
}

static void append_factor(study *s) {
    double factor = fit_factor(s, true);
    if (factor == 0)
        SEC_APPEND(s->finding->why, ", and zero");
    else if (factor != 1 && s->tally.wrong > 2)
        SEC_APPEND(s->finding->why, ", by a factor of %.5g", factor);
}

static bool name_factor(study *s, bool only_wrong) {
    const double factor = fit_factor(s, only_wrong);
    const int64_t support = only_wrong ? s->tally.wrong : s->telling;
    const char *part = only_wrong ? "where it is wrong, it" : "it";
    const int weight = support < 3 ? SEC_HINTED : only_wrong ? SEC_LIKELY : SEC_PLAIN;
    if (factor == 1) return false;
    s->tally.factor = factor;
    /* Any one number is a multiple of any other, so few elements need a round factor. */
    bool is_round = s->tally.tolerance < 1e-3 && fabs(factor * 100 - round(factor * 100)) <= 100 * s->tally.tolerance &&
                    fabs(factor - 1) > 0.009;
    if (factor == 0)
        sec_finding_why(s->finding, SEC_ZERO, weight, "%s is exactly zero", part);
    else if (factor == -1)
        sec_finding_why(s->finding, SEC_SIGN, weight, "%s has the opposite sign", part);
    else if (support >= 3 || is_round)
        sec_finding_why(s->finding, SEC_SCALE, weight, "%s is %.*g times what it should be", part,
                        (int)fmin(17, fmax(6, 3 - log10(fabs(factor - 1)))), factor);
    return s->finding->weight > 0;
}

static bool whole_factor(study *s) { return name_factor(s, false); }
static bool partial_factor(study *s) { return name_factor(s, true); }

static bool holds_block(const sec_evidence *e, int axis, int blocks, int place, int source) {
    const int64_t span = e->shape->shape[axis] * e->shape->stride[axis], run = span / blocks;
    int64_t support = 0;
    for (int64_t first = 0, count = secant_count(e->shape); first < count; first += span)
        for (int64_t i = first; i < first + run; i++) {
            const double bound = e->bound[i + source * run];
            if (bound < INFINITY && !sec_agree(e->got[i + place * run], e->expected[i + source * run], 2 * bound))
                return false;
            support += bound < INFINITY;
        }
    return support >= 2;
}

bool sec_find_permutation(const sec_evidence *e, int axis, int blocks, sec_finding *finding) {
    char order[64] = "";
    unsigned taken = 0;
    bool has_moved = false;
    for (int place = 0; place < blocks; place++) {
        int step = 0;
        while (step < blocks &&
               (taken >> (place + step) % blocks & 1 || !holds_block(e, axis, blocks, place, (place + step) % blocks)))
            step++;
        if (step == blocks) return false;
        taken |= 1U << (place + step) % blocks;
        has_moved |= step > 0;
        SEC_APPEND(order, "%s%d", place ? ", " : "", (place + step) % blocks);
    }
    if (has_moved)
        sec_finding_why(finding, SEC_GATE, SEC_PLAIN,
                        "the %d gate blocks along axis %d are permuted, into the order %s", blocks, axis, order);
    return has_moved;
}

static bool gate(study *s) {
    for (int axis = 0; axis < s->e.shape->rank; axis++) {
        const int64_t blocks = s->e.blocks[axis];
        if (blocks < 2 || blocks > 8) continue;
        if (sec_find_permutation(&s->e, axis, (int)blocks, s->finding)) return true;
        const line l = line_of(s, axis);
        const int64_t width = l.size / blocks;
        int64_t wrong = 0, clean = 0;
        char list[64] = "";
        for (int64_t b = 0; b < blocks; b++) {
            double share = density(s, &l, b * width, (b + 1) * width);
            clean += share == 0;
            if (share > 0.5) SEC_APPEND(list, "%s%" PRId64, wrong++ ? " and " : "", b);
            if (share > 0.5 && blocks == 4) SEC_APPEND(list, " (%c)", "ifgo"[b]);
        }
        if (!wrong || !clean || !s->right || wrong + clean < blocks) continue;
        sec_finding_why(s->finding, SEC_GATE, width > 1 ? SEC_PLAIN : SEC_LIKELY,
                        "of the %" PRId64 " gate blocks %s, only block %s is wrong", blocks, l.name, list);
        append_factor(s);
        return true;
    }
    return false;
}

/* Whether got[i] = expected[source(i)], wherever source(i) is not -1. */
static bool is_rearranged(const study *s, int64_t (*source)(const int64_t *, int64_t), const int64_t *how) {
    int64_t support = 0;
    for (int64_t i = 0; i < s->count; i++) {
        int64_t from = source(how, i);
        if (from < 0 || !is_known(s, from)) continue;
        if (!sec_agree(s->e.got[i], s->e.expected[from], 2 * s->e.bound[from])) return false;
        support += is_wrong(s, i) && fabs(s->e.expected[from]) > 4 * s->e.bound[from];
    }
    return support >= 3;
}

/* how: rows, columns, and the elements in each of their cells. */
static int64_t transposed_source(const int64_t *how, int64_t i) {
    const int64_t cell = i / how[2] % (how[0] * how[1]);
    return i + ((cell % how[0] * how[1] + cell / how[0]) - cell) * how[2];
}

/* how: size, stride and offset. */
static int64_t shifted_source(const int64_t *how, int64_t i) {
    const int64_t at = i / how[1] % how[0] + how[2];
    return at < 0 || at >= how[0] ? -1 : i + how[2] * how[1];
}

static bool transposed(study *s) {
    const secant_tensor *shape = s->e.shape;
    for (int axis = 0; axis + 1 < shape->rank; axis++)
        for (int swap = 0; swap < 2; swap++) {
            const int64_t how[] = {shape->shape[axis + swap], shape->shape[axis + 1 - swap], shape->stride[axis + 1]};
            if (!is_rearranged(s, transposed_source, how)) continue;
            sec_finding_why(s->finding, SEC_TRANSPOSED, SEC_PLAIN,
                            "it holds the right values, with axes %d and %d swapped", axis, axis + 1);
            return true;
        }
    return false;
}

static bool shifted(study *s) {
    for (int axis = s->e.shape->rank - 1; axis >= 0; axis--)
        for (int offset = -4; offset <= 4; offset++) {
            const line l = line_of(s, axis);
            if (!offset || !is_rearranged(s, shifted_source, (const int64_t[]){l.size, l.stride, offset})) continue;
            sec_finding_why(s->finding, SEC_SHIFTED, SEC_PLAIN, "%s, place i holds the value of place i%+d", l.name,
                            offset);
            return true;
        }
    return false;
}

static bool timestep(study *s) {
    for (int axis = 0; s->right && axis < s->e.shape->rank; axis++) {
        if (!sec_is_time(s->e.axis_name[axis])) continue;
        const line l = line_of(s, axis);
        const spread p = spread_of(s, &l);
        const int weight = l.size > 2 ? SEC_PLAIN : SEC_LIKELY;
        if (l.size < 2 || density(s, &l, p.first_wrong, p.last_wrong + 1) <= 0.5) continue;
        if (p.first_wrong == p.last_wrong) {
            sec_finding_why(s->finding, SEC_TIMESTEP, weight, "only time step %" PRId64 " of %" PRId64 " is wrong",
                            p.first_wrong, l.size);
        } else if (p.first_wrong > 0 || p.last_wrong < l.size - 1) {
            sec_finding_why(s->finding, SEC_TIMESTEP, weight,
                            "time steps %" PRId64 " to %" PRId64 " of %" PRId64 " are wrong, and the rest right",
                            p.first_wrong, p.last_wrong, l.size);
        }
        if (s->finding->weight) return append_factor(s), true;
    }
    return false;
}

static bool tail(study *s) {
    for (int axis = s->e.shape->rank - 1; s->right && axis >= -1; axis--) {
        const line l = line_of(s, axis);
        const spread p = spread_of(s, &l);
        const int64_t start = p.first_wrong, length = l.size - start;
        if (start == 0 || p.first_right >= start || (length > start && start % 4) ||
            density(s, &l, start, l.size) < 0.8)
            continue;
        sec_finding_why(s->finding, SEC_TAIL, s->right >= 3 ? SEC_PLAIN : SEC_HINTED,
                        "%s, the first %" PRId64 " places are right and the last %" PRId64 " wrong", l.name, start,
                        length);
        append_factor(s);
        return true;
    }
    return false;
}

/* Small errors in most elements, as from arithmetic with fewer bits. */
static bool precision(study *s) {
    double errors = 0, squares = 0;
    int64_t far = 0;
    for (int64_t i = 0; i < s->count; i++)
        far += is_wrong(s, i) && !sec_agree(s->e.got[i], s->e.expected[i], fabs(s->e.expected[i]) / 4);
    for (int64_t i = 0; i < s->count; i++)
        if (is_known(s, i)) errors += pow(s->e.got[i] - s->e.expected[i], 2), squares += pow(s->e.expected[i], 2);
    const double relative = sqrt(errors / squares), bits = -log2(relative);
    if (!(relative < fmax(0x1p-7, 48 * s->e.eps)) || 5 * s->tally.wrong < s->telling || 3 * far > s->tally.wrong)
        return false;
    const char *like = s->e.eps > 1e-4 ? "sums kept in 16 bits, or a slightly different formula"
                       : bits < 10     ? "bf16"
                       : bits < 14     ? "TF32 or f16"
                       : s->e.eps < 1e-10 && bits > 20 && bits < 27 ? "f32"
                                                                    : "an approximation or cancellation";
    sec_finding_why(s->finding, SEC_PRECISION, s->telling >= 8 ? SEC_LIKELY : SEC_HINTED,
                    "it is right to about %.0f bits, as from %s", bits, like);
    return true;
}

sec_tally sec_find_pattern(const sec_evidence *evidence, sec_finding *finding) {
    static bool (*const patterns[])(study *) = {whole_factor, transposed, shifted,        gate,
                                                timestep,     tail,       partial_factor, precision};
    study s = {.e = *evidence, .finding = finding, .count = secant_count(evidence->shape), .tally.factor = 1};
    int64_t worst = -1;
    double most = -1;
    for (int64_t i = 0; i < s.count; i++) {
        if (!is_known(&s, i)) continue;
        double error = sec_error(s.e.got[i], s.e.expected[i]), excess = error / fmax(s.e.bound[i], 1e-300);
        if (excess > most) most = excess, worst = i;
        s.tally.known++;
        s.tally.wrong += is_wrong(&s, i);
        s.telling += is_telling(&s, i);
    }
    s.right = s.telling - s.tally.wrong;
    sec_finding_why(finding, SEC_UNKNOWN, 0, "%s", "");
    if (worst < 0) return s.tally;
    sec_finding_at(finding, evidence->shape, worst);
    sec_finding_values(finding, s.e.got[worst], s.e.expected[worst], s.e.bound[worst]);
    if (!isfinite(s.e.got[worst]) || !isfinite(s.e.expected[worst])) finding->diagnosis = SEC_NONFINITE;
    for (int p = 0; s.tally.wrong && finding->diagnosis == SEC_UNKNOWN && p < SEC_COUNT(patterns); p++) patterns[p](&s);
    return s.tally;
}
