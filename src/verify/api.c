/* The public functions of libsecant. */
#include "config.h"
#include "core/option.h"
#include "core/text.h"
#include "device/plugin.h"
#include "verify/check.h"
#include "verify/case/user_inputs.h"

#include <math.h>
#include <secant/secant.h>

typedef struct {
    secant_options options;
    sec_subject subject;
    sec_plan plan;
    sec_kernel_result conclusion;
} request;

const char *secant_version(void) { return PACKAGE_VERSION; }

static int take_inputs(request *r, sec_pool *pool) {
    const sec_signature *signature = &r->subject.signature;
    const secant_tensor *inputs = r->options.inputs;
    const int count = inputs ? r->options.input_count : 0;
    sec_given given[SEC_MAX_TENSORS];
    secant_tensor tensor;
    int64_t elements = 0;
    if (inputs && count != signature->inputs)
        return SEC_FAIL("input_count is %d, and the signature has %d inputs", count, signature->inputs);
    for (int k = 0; k < SEC_MAX_TENSORS; k++) {
        given[k] = k < count && inputs[k].data ? (sec_given){inputs[k].rank, inputs[k].shape} : (sec_given){-1, NULL};
        if (given[k].shape && !sec_given_tensor(&inputs[k], &tensor, &elements))
            return SEC_FAIL("the input %s has no valid dtype and shape", signature->tensor[k].name);
    }
    sec_given_dims(signature, given, r->plan.dim);
    for (int k = 0; k < count; k++) {
        if (!given[k].shape) continue;
        int status = sec_given_check_shape(&signature->tensor[k], r->plan.dim, given[k]);
        double *values = r->subject.given[k] = status ? NULL : SEC_NEW(pool, double, secant_count(&inputs[k]));
        if (!status && !values) return SEC_FAILED;
        if (!status && sec_given_tensor(&inputs[k], &tensor, &elements)) sec_tensor_get(&tensor, values);
        if (status || sec_given_check_values(signature, k, r->plan.dim, values, elements))
            return SEC_FAIL("the input %s %s", signature->tensor[k].name, sec_message());
    }
    return 0;
}

static int choose(const char *name, const char *const *choices, const char *text, int *choice) {
    return text ? sec_option_set(&(sec_option){name, .kind = SEC_CHOICE, .choices = choices}, choice, text, NULL) : 0;
}

static int check(request *r, const secant_kernel *descriptor, size_t size, sec_pool *pool) {
    const secant_options *o = &r->options;
    secant_kernel kernel;
    int values = 0, layout = 0;
    if (!descriptor) return SEC_FAIL("there is no kernel");
    SEC_TRY(sec_kernel_copy(&kernel, descriptor, size));
    if (kernel.device && strcmp(kernel.device, "cpu") != 0)
        return SEC_FAIL("the library checks kernels on host memory only");
    SEC_TRY(sec_subject_open(&r->subject, &kernel, NULL));
    SEC_TRY(choose("values", sec_value_names, o->values, &values));
    SEC_TRY(choose("layout", sec_layout_names, o->layout, &layout));
    r->plan = (sec_plan){.seed = o->seed ? o->seed : 1,
                         .thorough = o->thorough,
                         .has_values = o->values,
                         .values = (sec_values)values,
                         .has_layout = o->layout,
                         .layout = (sec_layout)layout};
    SEC_TRY(take_inputs(r, pool));
    SEC_TRY(sec_plan_shape(&r->subject.signature, &r->plan, o->shape));
    SEC_TRY(sec_plan_attributes(&r->subject.signature, &r->plan, o->attributes));
    sec_check(&r->subject, &r->plan, NULL, &r->conclusion);
    return 0;
}

static void describe(const request *r, secant_result *result) {
    static const int verdicts[] = {SECANT_INCONCLUSIVE, SECANT_PASS, SECANT_INCONCLUSIVE, SECANT_FAIL, SECANT_ERROR};
    const sec_kernel_result *c = &r->conclusion;
    const sec_signature *signature = &r->subject.signature;
    *result = (secant_result){.verdict = verdicts[c->verdict], .resolution = c->resolution, .cases = c->cases};
    sec_kernel_result_headline(&r->subject, c, result->message, sizeof result->message);
    if (c->verdict != SEC_FINDING) return;
    result->rank = SEC_MAX(c->finding.rank, 0);
    memcpy(result->index, c->finding.index, sizeof result->index);
    SEC_PRINT(result->tensor, "%s", c->finding.tensor >= 0 ? signature->tensor[c->finding.tensor].name : "");
    SEC_PRINT(result->diagnosis, "%s", sec_diagnosis_name(c->finding.diagnosis));
    SEC_APPEND(result->message, "\n");
    sec_finding_describe(&c->finding, result->message, sizeof result->message);
    SEC_APPEND(result->message, "\nreplay with .shape = \"");
    sec_case_shape(signature, &c->smallest, ",", result->message, sizeof result->message);
    SEC_APPEND(result->message, "\", .attributes = \"");
    sec_case_attributes(signature, &c->smallest, result->message, sizeof result->message);
    SEC_APPEND(result->message, "\", .values = \"%s\", .layout = \"%s\", .seed = %llu",
               sec_value_names[c->smallest.values], sec_layout_names[c->smallest.layout],
               (unsigned long long)c->smallest.seed);
}

int secant_check_sized(const secant_kernel *kernel, size_t kernel_size, const secant_options *options,
                       size_t options_size, secant_result *result, size_t result_size) {
    secant_result own = {.verdict = SECANT_ERROR, .resolution = INFINITY};
    sec_pool pool = {0};
    request *r = SEC_NEW(&pool, request, 1);
    if (r && options) memcpy(&r->options, options, SEC_MIN(options_size, sizeof *options));
    int status = r ? 0 : SEC_FAILED;
    for (size_t at = sizeof *options; options && at < options_size; at++)
        if (((const char *)options)[at]) status = SEC_FAIL("the options use a field of a newer libsecant");
    if (!status) status = check(r, kernel, kernel_size, &pool);
    if (status)
        SEC_PRINT(own.message, "%s", sec_message());
    else
        describe(r, &own);
    if (result) memcpy(memset(result, 0, result_size), &own, SEC_MIN(result_size, sizeof own));
    if (r) sec_subject_close(&r->subject);
    sec_pool_free(&pool);
    return own.verdict;
}
