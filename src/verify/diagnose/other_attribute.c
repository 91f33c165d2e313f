/* The kernel has already failed, so the numbers in this file shape only its diagnosis. */
#include "verify/diagnose/other_attribute.h"

#include "core/compare.h"
#include "ops/op.h"

/* The bounds are those of the expected values, and other values may be noisier by this factor. */
static const double LOOSER = 4;

/* The other value must leave less than this part of the error. */
static const double MOST_LEFT_OVER = 0.05;

typedef struct {
    const sec_case_run *run;
    const sec_wrong_result *wrong;
    const secant_kernel *reference;
    sec_signature signature; /* with every value of each attribute that is known */
    sec_arrays results;
    sec_case_result ignored;
} attribute_search;

static bool sizes_a_tensor(const sec_signature *signature, const sec_case *test_case, const sec_case *other) {
    if (!sec_case_is_valid(signature, other)) return true;

    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        const sec_spec *spec = &signature->tensor[k];
        for (int axis = 0; axis <= spec->rank; axis++) {
            const sec_extent *extent = axis < spec->rank ? &spec->extent[axis] : &spec->bound;
            if (sec_extent_value(extent, sec_case_sizes(test_case)) != sec_extent_value(extent, sec_case_sizes(other)))
                return true;
        }
    }
    return false;
}

/* With another ignored value, the reference would take the present one for an index. */
static bool marks_an_index(const sec_signature *signature, int attribute) {
    for (int input = 0; input < signature->inputs; input++)
        if (signature->tensor[input].has_ignored_value && signature->tensor[input].ignored_attribute == attribute)
            return true;
    return false;
}

static bool matches(const sec_wrong_result *wrong, const double *values) {
    double error = 0;
    double left_over = 0;
    for (int64_t i = 0; i < wrong->operand->count; i++) {
        if (isinf(wrong->bound[i])) continue;

        const double bound = LOOSER * (wrong->bound[i] + wrong->operand->precision.eps * fabs(values[i]));
        if (!sec_agree(wrong->got[i], values[i], bound)) return false;
        error += sec_error(wrong->got[i], wrong->expected[i]);
        left_over += sec_error(wrong->got[i], values[i]);
    }
    return left_over < MOST_LEFT_OVER * error;
}

static bool fits_value(attribute_search *search, int attribute, double value) {
    const sec_case_run *run = search->run;
    sec_case other = *run->test_case;
    other.attribute[attribute] = value;
    if (value == run->test_case->attribute[attribute] ||
        sizes_a_tensor(&run->subject->signature, run->test_case, &other))
        return false;

    sec_harness harness;
    int status = sec_harness_open(&harness, run->subject, search->reference, &other, &search->ignored);
    if (!status) status = sec_harness_run(&harness, search->wrong->arguments, &search->results);
    sec_harness_close(&harness);
    return !status && matches(search->wrong, sec_array(&search->results, search->wrong->operand));
}

/* Two values that both fit say nothing. */
static bool search_attributes(attribute_search *search, sec_finding *finding) {
    const sec_signature *signature = &search->signature;
    int fitting = 0;
    sec_finding named = *finding;

    for (int a = 0; a < signature->attributes; a++) {
        const sec_attribute *attribute = &signature->attribute[a];
        for (int c = 0; c < attribute->choices && !marks_an_index(signature, a); c++) {
            if (!fits_value(search, a, attribute->choice[c])) continue;

            fitting++;
            named.mistake = -1 - a;
            sec_finding_why(&named, SEC_FORMULA, SEC_CERTAIN, "%s is what the reference gives with %s=%g",
                            search->wrong->operand->name, attribute->name, attribute->choice[c]);
        }
    }

    if (fitting == 1) *finding = named;
    return fitting == 1;
}

bool sec_find_other_attribute(const sec_case_run *run, const sec_wrong_result *wrong, sec_finding *finding) {
    const sec_subject *subject = run->subject;
    const secant_kernel *reference = subject->wide_reference ? subject->wide_reference : &subject->user_reference;
    const bool can_compute = wrong->operand->role == SEC_DIN ? reference->backward : reference->forward;
    if (subject->signature.attributes == 0 || !can_compute) return false;

    sec_pool pool = {0};
    attribute_search *search = SEC_NEW(&pool, attribute_search, 1);
    double *values = SEC_NEW(&pool, double, wrong->operand->count);
    bool has_found = false;
    if (!pool.failed) {
        search->run = run;
        search->wrong = wrong;
        search->reference = reference;
        sec_set_array(&search->results, wrong->operand, values);

        if (!reference->op || sec_kernel_signature(reference, &search->signature))
            search->signature = subject->signature;
        has_found = search_attributes(search, finding);
    }

    sec_pool_free(&pool);
    return has_found;
}
