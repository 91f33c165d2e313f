#include "verify/case/case_list.h"

#include "core/random.h"

static bool fixes_every_dim(const sec_signature *signature, const sec_constraints *constraints) {
    for (int d = 0; d < signature->dims; d++)
        if (constraints->dim[d] <= 0) return false;
    return true;
}

sec_case_list sec_case_list_start(const sec_subject *subject, const sec_constraints *constraints) {
    const sec_signature *signature = &subject->signature;
    return (sec_case_list){
        .subject = subject,
        .signature = signature,
        .constraints = constraints,
        .rules = {.signature = signature, .constraints = constraints},
        .is_shape_fixed = fixes_every_dim(signature, constraints),
    };
}

static bool is_same_case(const sec_signature *signature, const sec_case *a, const sec_case *b) {
    for (int k = 0; k < signature->attributes; k++)
        if (a->attribute[k] != b->attribute[k]) return false;
    return a->values == b->values && a->layout == b->layout && sec_case_same_shape(a, b);
}

static bool is_listed(const sec_case_list *list, const sec_case *test_case) {
    for (int64_t c = 0; c < list->count; c++)
        if (is_same_case(list->signature, test_case, &list->cases[c])) return true;
    return false;
}

/* The contract has finite inputs and lengths from 1 up, unless the signature says otherwise. */
static bool is_promised(const sec_signature *signature, sec_value_kind kind) {
    if (kind != SEC_MASKED && kind != SEC_EMPTY) return true;

    for (int input = 0; input < signature->inputs; input++) {
        const sec_spec *spec = &signature->tensor[input];
        const bool states_zero = spec->content == SEC_LENGTH && isfinite(spec->low) && sec_spec_allows(spec, 0);
        if (kind == SEC_MASKED ? spec->takes_neginf : states_zero) return true;
    }
    return false;
}

void sec_add_case_in_round(sec_case_list *list, sec_case test_case, int round) {
    const sec_constraints *constraints = list->constraints;
    if (constraints->has_values || test_case.values == SEC_ORDINARY) test_case.values = constraints->values;
    if (constraints->has_layout) test_case.layout = constraints->layout;
    if (constraints->is_excluded[test_case.values] || (round == 0 && is_listed(list, &test_case))) return;

    /* With a fixed shape, round 0 takes the user's seed as it is. That is how a failure is replayed. */
    test_case.seed = constraints->seed + (uint64_t)(list->is_shape_fixed ? round : list->count);
    test_case.declared = constraints->declared;

    const bool is_main_kind = test_case.values == constraints->values;
    const bool is_small = sec_case_elements(list->signature, &test_case) <= SEC_SMALL_CASE;
    test_case.forces_gradcheck = (list->is_shape_fixed && is_main_kind) || (constraints->thorough && is_small);
    test_case.checks_jacobian = constraints->thorough && test_case.values == SEC_ORDINARY && round == 0;
    test_case.is_advisory = !is_main_kind && !is_promised(list->signature, test_case.values);

    if (!list->status) list->status = sec_grow(&list->cases, list->count, sizeof test_case);
    if (!list->status) list->cases[list->count++] = test_case;
}

void sec_add_case(sec_case_list *list, sec_case test_case) {
    sec_add_case_in_round(list, test_case, 0);
}

sec_case sec_draw_case(const sec_case_list *list, int64_t number) {
    sec_case test_case = {0};
    for (int a = 0; a < list->signature->attributes; a++) {
        const sec_attribute *attribute = &list->signature->attribute[a];
        const uint64_t draw = sec_hash(list->constraints->seed + (uint64_t)a, (uint64_t)number);
        test_case.attribute[a] = attribute->choice[draw % (uint64_t)attribute->choices];
    }

    sec_apply_fixed_attributes(list->signature, list->constraints, &test_case);
    return test_case;
}

/* Attributes that size tensors could make a case much larger, so it must not grow. */
sec_case sec_with_random_attributes(const sec_case_list *list, sec_case test_case) {
    sec_case other = test_case;
    memcpy(other.attribute, sec_draw_case(list, list->count).attribute, sizeof other.attribute);
    if (!sec_case_is_valid(list->signature, &other)) return test_case;

    const bool has_grown =
        sec_case_elements(list->signature, &other) > 2 * sec_case_elements(list->signature, &test_case);
    return has_grown ? test_case : other;
}

static bool applies_to_input(const sec_subject *subject, sec_value_kind kind, int input) {
    const sec_spec *spec = &subject->signature.tensor[input];
    switch (kind) {
    case SEC_REPEATED: {
        const bool is_sequence = input == 0 && spec->rank > 2 && sec_subject_has_built_in_reference(subject);
        return is_sequence || spec->content == SEC_INDEX;
    }
    case SEC_TINY_GRAD:
    case SEC_SCALED_GRAD: return sec_subject_differentiates(subject, input);
    case SEC_MASKED: return sec_subject_masks(subject, input);
    case SEC_EMPTY: return spec->content == SEC_LENGTH && sec_spec_allows(spec, 0);
    default: return true;
    }
}

/* Beside inputs that the user gave, only ordinary values make sense. */
bool sec_values_apply(const sec_subject *subject, sec_value_kind kind) {
    if (sec_subject_has_any_input(subject)) return kind == SEC_ORDINARY;

    for (int input = 0; input < subject->signature.inputs; input++)
        if (applies_to_input(subject, kind, input)) return true;
    return false;
}

static bool mutates_upstream(const sec_signature *signature) {
    for (int output = 0; output < signature->outputs; output++)
        if (signature->tensor[signature->inputs + output].is_upstream_mutated) return true;
    return false;
}

/* Elements that share one place cannot each be overwritten. Inputs that the user gave cannot share one at all, and
 * leave so few cases that each should count: a transposed one covers what a permuted one might. */
bool sec_promises_layout(const sec_subject *subject, sec_layout layout) {
    const uint32_t flags = subject->kernel.flags;
    const bool takes_views = flags & SECANT_VIEWS;
    const bool has_given_input = sec_subject_has_any_input(subject);

    switch (layout) {
    case SEC_PACKED: return true;
    case SEC_UNALIGNED: return flags & SECANT_UNALIGNED;
    case SEC_TRANSPOSED_VIEWS: return takes_views;
    case SEC_EXPANDED: return takes_views && !has_given_input;
    case SEC_PERMUTED: return (flags & SECANT_STRIDED) && !(takes_views && has_given_input);
    case SEC_BROADCAST: return (flags & SECANT_STRIDED) && !mutates_upstream(&subject->signature);
    default: return flags & SECANT_STRIDED;
    }
}
