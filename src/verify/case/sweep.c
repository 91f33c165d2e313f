#include "verify/case/sweep.h"

#include "core/random.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Budgets, in elements of all tensors together. Every dimension goes to ALWAYS whatever that takes, but less far in a
 * fused op, whose parts are also swept alone. */
enum { BASE = 6000, MODEST = 40000, BIG = 300000, ALWAYS = 1025, ALWAYS_FUSED = 65, MOST_WORK = 1 << 22 };

typedef struct {
    const sec_subject *subject;
    const sec_signature *signature;
    const sec_plan *plan;
    sec_case *cases;
    int64_t count;
    bool is_fixed; /* the plan gives the whole shape */
    int status;
} sweep;

int64_t sec_ladder(int rung) {
    static const int64_t sizes[] = {1,    2,    3,    4,    5,    7,    8,     9,     13,    15,   16,
                                    17,   31,   32,   33,   63,   64,   65,    97,    127,   128,  129,
                                    255,  256,  257,  385,  511,  512,  513,   1023,  1024,  1025, 2047,
                                    2048, 2049, 4095, 4096, 4097, 8193, 16385, 32769, 65537, 0};
    return sizes[rung];
}

int64_t sec_fit(const sec_dim *dim, int64_t size) {
    int64_t up = (SEC_MAX(size, dim->min) + dim->multiple - 1) / dim->multiple * dim->multiple;
    return SEC_MIN(up, dim->max / dim->multiple * dim->multiple);
}

static void resize(const sweep *s, sec_case *at, int d, int64_t size) {
    at->dim[d] = s->plan->dim[d] ? s->plan->dim[d] : sec_fit(&s->signature->dim[d], size);
}

static int64_t elements(const sweep *s, const sec_case *at) { return sec_case_elements(s->signature, at->dim); }

/* The product of the dimensions bounds the arithmetic of most kernels. */
static bool is_within(const sweep *s, const sec_case *at, int64_t budget) {
    double work = 1;
    for (int d = 0; d < s->signature->dims; d++) work *= (double)at->dim[d];
    return elements(s, at) <= budget && work <= MOST_WORK;
}

/* An extent such as n-k+1 or d/4 may be empty; growing one dimension or all of them usually mends that. */
static bool repair(const sweep *s, sec_case *at, int kept) {
    int64_t largest = 1;
    for (int d = 0; d < s->signature->dims; d++) largest = SEC_MAX(largest, at->dim[d]);
    for (int64_t more = 2; elements(s, at) < 0 && more <= 512; more *= 4)
        for (int d = 0; d <= s->signature->dims; d++) {
            sec_case grown = *at;
            for (int e = 0; e < s->signature->dims; e++)
                if (e != kept && (e == d || d == s->signature->dims))
                    resize(s, &grown, e, (e == d ? largest : at->dim[e]) + more);
            if (elements(s, &grown) >= 0) return *at = grown, true;
        }
    return elements(s, at) >= 0;
}

/* Halves the largest dimension other than `kept` until the case is within a budget, or can get no smaller. */
static void trim(const sweep *s, sec_case *at, int kept, int64_t budget) {
    while (!is_within(s, at, budget)) {
        sec_case best = *at;
        int64_t largest = 0;
        for (int d = 0; d < s->signature->dims; d++) {
            sec_case smaller = *at;
            resize(s, &smaller, d, (at->dim[d] + 1) / 2);
            if (d != kept && smaller.dim[d] < at->dim[d] && at->dim[d] > largest && elements(s, &smaller) >= 0)
                best = smaller, largest = at->dim[d];
        }
        if (!largest) return;
        *at = best;
    }
}

static bool is_same(const sweep *s, const sec_case *a, const sec_case *b) {
    for (int k = 0; k < s->signature->attributes; k++)
        if (a->attribute[k] != b->attribute[k]) return false;
    return a->values == b->values && a->layout == b->layout && memcmp(a->dim, b->dim, sizeof a->dim) == 0;
}

/* With a fixed shape a case takes the plan's own seed, which is how a failure is replayed. */
static void add(sweep *s, sec_case at, int round) {
    const sec_plan *plan = s->plan;
    if (plan->has_values) at.values = plan->values;
    if (plan->has_layout) at.layout = plan->layout;
    for (int a = 0; a < s->signature->attributes; a++)
        if (plan->has_attribute[a]) at.attribute[a] = plan->attribute[a];
    for (int64_t c = 0; !round && c < s->count; c++)
        if (is_same(s, &at, &s->cases[c])) return;
    at.seed = plan->seed + (uint64_t)(s->is_fixed ? round : s->count);
    at.jacobian = plan->thorough && at.values == SEC_ORDINARY && !round;
    at.differences = (s->is_fixed && (at.values == SEC_ORDINARY || plan->has_values)) ||
                     (plan->thorough && elements(s, &at) <= BASE);
    if (!s->status) s->status = sec_grow(&s->cases, s->count, sizeof at);
    if (!s->status) s->cases[s->count++] = at;
}

static sec_case with_any_attributes(const sweep *s, sec_case at) {
    for (int a = 0; a < s->signature->attributes; a++) {
        const sec_attribute *attribute = &s->signature->attribute[a];
        at.attribute[a] =
            attribute->choice[sec_hash(s->plan->seed + (uint64_t)a, (uint64_t)s->count) % (uint64_t)attribute->choices];
    }
    return at;
}

/* Innermost dimensions get sizes that take a vector loop through its body and its tail. */
static sec_case base_case(const sweep *s) {
    static const int64_t inner[] = {19, 13, 11, 10, 14, 9, 12, 15}, outer[] = {5, 3, 7, 6, 4, 3, 2, 2};
    sec_case at = sec_case_default(s->subject, 0);
    int inners = 0, outers = 0;
    for (int d = 0; d < s->signature->dims; d++) {
        bool is_inner = false;
        for (int k = 0; k < s->signature->inputs + s->signature->outputs; k++) {
            const sec_spec *spec = &s->signature->tensor[k];
            is_inner |= spec->rank > (s->signature->dims > 1) && sec_extent_uses(&spec->extent[spec->rank - 1], d);
        }
        resize(s, &at, d, is_inner ? inner[inners++ % 8] : outer[outers++ % 8]);
    }
    if (repair(s, &at, -1)) trim(s, &at, -1, BASE);
    return at;
}

static void add_values(sweep *s, sec_case at, int round) {
    bool can_repeat = s->subject->exact && s->signature->tensor[0].rank > 2, has_given = false;
    for (int k = 0; k < s->signature->inputs; k++)
        can_repeat |= s->signature->tensor[k].content == SEC_INDEX, has_given |= s->subject->given[k] != NULL;
    for (int kind = 0; kind < (has_given ? 1 : SEC_VALUE_KINDS); kind++) {
        at.values = (sec_values)kind;
        if (kind != SEC_REPEATED || can_repeat) add(s, kind && !s->is_fixed ? with_any_attributes(s, at) : at, round);
    }
}

static void add_layouts(sweep *s, sec_case at) {
    const uint32_t flags = s->subject->kernel.flags;
    for (int layout = SEC_GAPS; layout < SEC_LAYOUTS; layout++) {
        at.layout = (sec_layout)layout;
        if (flags & (layout == SEC_UNALIGNED ? SECANT_UNALIGNED : SECANT_STRIDED)) add(s, at, 0);
    }
}

static void add_attributes(sweep *s, sec_case base) {
    for (int a = 0; a < s->signature->attributes; a++)
        for (int choice = 1; choice < s->signature->attribute[a].choices; choice++) {
            sec_case at = base;
            at.attribute[a] = s->signature->attribute[a].choice[choice];
            add(s, at, 0);
        }
}

/* Dimension d at a size, with the others small. */
static bool along(const sweep *s, int d, int64_t size, sec_case *at) {
    *at = with_any_attributes(s, sec_case_default(s->subject, 0));
    for (int e = 0; e < s->signature->dims; e++) resize(s, at, e, e == d ? size : 2 + (size + e) % 2);
    if (!repair(s, at, d)) return false;
    if (elements(s, at) <= MODEST) return true;
    for (int e = 0; e < s->signature->dims; e++) {
        sec_case smaller = *at;
        if (e != d) resize(s, &smaller, e, 2);
        if (elements(s, &smaller) >= 0) *at = smaller;
    }
    return size <= (s->subject->is_fused ? ALWAYS_FUSED : ALWAYS) ||
           elements(s, at) <= (s->plan->thorough ? 2 * BIG : MODEST);
}

static void add_ladder(sweep *s, int rung) {
    const int64_t size = sec_ladder(rung);
    sec_case at;
    for (int d = 0; d < s->signature->dims; d++) {
        const sec_dim *dim = &s->signature->dim[d];
        if (s->plan->dim[d] || (rung && sec_ladder(rung - 1) >= dim->max)) continue;
        if (size > dim->multiple && size % dim->multiple && along(s, d, size / dim->multiple * dim->multiple, &at))
            add(s, at, 0);
        if (!along(s, d, size, &at)) continue;
        add(s, at, 0);
        if ((size == 1 || size == 64 || size == 129) && elements(s, &at) <= BIG) add_layouts(s, at);
        if (size == 129 && elements(s, &at) <= BASE) add_values(s, at, 0);
    }
}

/* All dimensions at once: at one size, or with `size` 0 each at a random one. */
static void add_joint(sweep *s, int64_t size, int64_t budget, bool stressed) {
    sec_case at = with_any_attributes(s, sec_case_default(s->subject, 0));
    const uint64_t key = sec_hash(s->plan->seed, (uint64_t)s->count);
    for (int d = 0; d < s->signature->dims; d++) {
        uint64_t pick = sec_hash(key, (uint64_t)d);
        resize(s, &at, d, size ? size : pick % 2 ? sec_ladder((int)(pick / 2 % 26)) : 1 + (int64_t)(pick / 2 % 200));
    }
    if (!repair(s, &at, -1)) return;
    trim(s, &at, -1, budget);
    if (stressed)
        add_values(s, at, 0);
    else
        add(s, at, 0);
    if (size == 16) add_layouts(s, at);
}

static void add_shapes(sweep *s, sec_case base) {
    static const int64_t sizes[] = {1, 2, 4, 8, 16, 17, 32, 33, 64};
    for (int k = 0; k < SEC_COUNT(sizes); k++) add_joint(s, sizes[k], MODEST, sizes[k] == 4);
    for (int rung = 0; sec_ladder(rung); rung++) add_ladder(s, rung);
    for (int k = 0; k < (s->plan->thorough ? 60 : 8); k++)
        add_joint(s, 0, k % 2 ? BASE : MODEST, s->plan->thorough && k % 10 == 1);
    /* Some kernels start their threads, or change their blocking, only when there is much to do. */
    add_joint(s, s->signature->dims == 1 ? 131075 : 1031, BIG, false);
    for (int round = 1; s->plan->thorough && round < 4; round++) add_values(s, base, round);
}

sec_case sec_timing_case(const sec_subject *subject, const sec_plan *plan) {
    const sweep s = {.subject = subject, .signature = &subject->signature, .plan = plan};
    sec_case at = sec_case_default(subject, plan->seed);
    for (int d = 0; d < s.signature->dims; d++) resize(&s, &at, d, 1 << 20);
    for (int a = 0; a < s.signature->attributes; a++)
        if (plan->has_attribute[a]) at.attribute[a] = plan->attribute[a];
    for (int d = 0; s.signature->dims > 1 && d < s.signature->dims; d++) resize(&s, &at, d, 512);
    if (repair(&s, &at, -1)) trim(&s, &at, -1, (int64_t)8 * BIG);
    at.only_time = true;
    return at;
}

static int check_plan(const sweep *s) {
    for (int d = 0; d < s->signature->dims; d++) {
        const sec_dim *dim = &s->signature->dim[d];
        if (s->plan->dim[d] && sec_fit(dim, s->plan->dim[d]) != s->plan->dim[d])
            return SEC_STATUS(SEC_UNSUPPORTED, "%s=%" PRId64 " is outside the kernel's limits, %s", dim->name,
                              s->plan->dim[d], s->subject->kernel.limits);
    }
    uint32_t needed = s->plan->layout == SEC_UNALIGNED ? SECANT_UNALIGNED : SECANT_STRIDED;
    if (s->plan->has_layout && s->plan->layout != SEC_PACKED && !(s->subject->kernel.flags & needed))
        return SEC_STATUS(SEC_UNSUPPORTED, "the kernel's flags do not promise the layout %s",
                          sec_layout_names[s->plan->layout]);
    return 0;
}

int sec_sweep(const sec_subject *subject, const sec_plan *plan, sec_case **cases, int64_t *count) {
    sweep s = {.subject = subject, .signature = &subject->signature, .plan = plan, .is_fixed = true};
    for (int d = 0; d < s.signature->dims; d++) s.is_fixed &= plan->dim[d] > 0;
    SEC_TRY(check_plan(&s));
    const sec_case base = base_case(&s);
    if (elements(&s, &base) < 0) return SEC_FAILED;
    add(&s, base, 0);
    add_attributes(&s, base);
    add_values(&s, base, 0);
    add_layouts(&s, base);
    if (!s.is_fixed) add_shapes(&s, base);
    /* One small case may be unlucky, and more are cheap. */
    for (int round = 1; s.is_fixed && round < (plan->thorough                                                  ? 8
                                               : elements(&s, &base) <= BASE && !sec_subject_is_given(subject) ? 4
                                                                                                               : 1);
         round++) {
        if (plan->thorough)
            add_values(&s, base, round);
        else
            add(&s, base, round);
    }
    if (s.status) free(s.cases);
    *cases = s.status ? NULL : s.cases;
    *count = s.count;
    return s.status;
}
