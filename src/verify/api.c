/* secant_check, secant_op_signature and secant_version, which <secant/secant.h> declares. */
#include "config.h"
#include "core/option.h"
#include "core/text.h"
#include "device/plugin.h"
#include "ops/op.h"
#include "verify/api_result.h"
#include "verify/case/user_inputs.h"
#include "verify/check.h"

#include <math.h>
#include <secant/secant.h>

/* One call of secant_check. It is too large for a thread's stack. */
typedef struct {
    secant_options options;
    sec_subject subject;
    sec_constraints constraints;
    sec_arrays computed; /* the caller's own outputs, if it gave any */
    double fraction_done;
    sec_kernel_result result;
} check_request;

const char *secant_version(void) {
    return PACKAGE_VERSION;
}

const char *secant_op_signature(const char *op) {
    const secant_kernel *kernel = op ? sec_op_named(op, SECANT_F64) : NULL;
    return kernel ? kernel->signature : NULL;
}

/* A caller that was compiled against another release has a shorter or a longer struct. */
static int take_options(check_request *request, const secant_options *options, size_t size) {
    if (!options) return 0;
    memcpy(&request->options, options, SEC_MIN(size, sizeof *options));

    for (size_t byte = sizeof *options; byte < size; byte++)
        if (((const char *)options)[byte]) return SEC_FAIL("the options use a field of a newer libsecant");
    return 0;
}

static int open_subject(check_request *request, const secant_kernel *descriptor, size_t size) {
    if (!descriptor) return SEC_FAIL("there is no kernel");

    secant_kernel kernel;
    SEC_TRY(sec_kernel_copy(&kernel, descriptor, size));
    if (kernel.device && strcmp(kernel.device, "cpu") != 0)
        return SEC_FAIL("the library checks kernels on host memory only");

    if (request->options.outputs) {
        kernel.forward = sec_absent_pass;
        kernel.backward = NULL;
    }
    SEC_TRY(sec_subject_open(&request->subject, &kernel, NULL));
    request->subject.names = request->options.names;
    return 0;
}

/* Gives the place of a text among the choices. It leaves `choice` alone if the text is NULL. */
static int parse_choice(const char *option_name, const char *const *choices, const char *text, int *choice) {
    const sec_option option = {.name = option_name, .kind = SEC_CHOICE, .choices = choices};
    return text ? sec_option_set(&option, choice, text, NULL) : 0;
}

static int start_constraints(const secant_options *options, sec_constraints *constraints) {
    int layout = SEC_PACKED;
    SEC_TRY(parse_choice("layout", sec_layout_names, options->layout, &layout));
    if (!(options->budget >= 0)) return SEC_FAIL("the budget must be 0 or more seconds");
    if (!(options->time_limit >= 0)) return SEC_FAIL("the time limit must be 0 or more seconds");

    *constraints = (sec_constraints){
        .seed = options->seed ? options->seed : 1,
        .thorough = options->thorough,
        .is_quick = options->quick,
        .budget = options->budget,
        .time_limit = options->time_limit,
        .has_layout = options->layout != NULL,
        .layout = (sec_layout)layout,
    };
    return sec_constrain_values(constraints, options->values);
}

static int refuse_input(const sec_subject *subject, int input) {
    return SEC_FAIL("the input %s %s", sec_subject_tensor_name(subject, input), sec_message());
}

static int take_input_values(check_request *request, int input, const secant_tensor *tensor, sec_user_shape shape,
                             sec_pool *pool) {
    sec_subject *subject = &request->subject;
    sec_constraints *constraints = &request->constraints;
    if (sec_check_user_shape(&subject->signature.tensor[input], sec_fixed_sizes(constraints), shape))
        return refuse_input(subject, input);

    const int64_t count = secant_count(tensor);
    double *values = SEC_NEW(pool, double, count);
    if (!values) return SEC_FAILED;
    sec_tensor_get(tensor, values);
    if (sec_check_user_values(&subject->signature, input, constraints, values, count))
        return refuse_input(subject, input);

    subject->given.in[input] = values;
    return 0;
}

/* Takes the caller's own inputs, which also fix the dimensions that they imply. */
static int take_inputs(check_request *request, sec_pool *pool) {
    const sec_signature *signature = &request->subject.signature;
    const secant_options *options = &request->options;
    if (!options->inputs) return 0;
    if (options->input_count != signature->inputs)
        return SEC_FAIL("input_count is %d, and the signature has %d inputs", options->input_count, signature->inputs);

    secant_tensor *tensors = SEC_NEW(pool, secant_tensor, signature->inputs);
    if (!tensors) return SEC_FAILED;

    sec_user_shape shapes[SEC_MAX_TENSORS] = {0};
    for (int i = 0; i < signature->inputs; i++) {
        if (!options->inputs[i].data) continue;
        if (!sec_accept_user_tensor(&options->inputs[i], &tensors[i]))
            return SEC_FAIL("the input %s has no valid dtype and shape", sec_subject_tensor_name(&request->subject, i));
        shapes[i] = (sec_user_shape){.is_present = true, .rank = tensors[i].rank, .shape = tensors[i].shape};
    }
    sec_infer_dims(signature, shapes, &request->constraints);

    for (int i = 0; i < signature->inputs; i++)
        if (shapes[i].is_present) SEC_TRY(take_input_values(request, i, &tensors[i], shapes[i], pool));
    return 0;
}

static int take_output(check_request *request, int output, sec_pool *pool) {
    const sec_subject *subject = &request->subject;
    const int position = subject->signature.inputs + output;
    const char *name = sec_subject_tensor_name(subject, position);
    const secant_tensor *given = &request->options.outputs[output];

    secant_tensor tensor;
    if (!given->data || !sec_accept_user_tensor(given, &tensor))
        return SEC_FAIL("the output %s has no data, or no valid dtype and shape", name);

    const sec_user_shape shape = {.is_present = true, .rank = tensor.rank, .shape = tensor.shape};
    if (sec_check_user_shape(&subject->signature.tensor[position], sec_fixed_sizes(&request->constraints), shape))
        return SEC_FAIL("the output %s %s", name, sec_message());

    request->computed.out[output] = SEC_NEW(pool, double, secant_count(&tensor));
    if (!request->computed.out[output]) return SEC_FAILED;
    sec_tensor_get(&tensor, request->computed.out[output]);
    return 0;
}

static int take_outputs(check_request *request, sec_pool *pool) {
    const sec_subject *subject = &request->subject;
    if (!sec_subject_has_all_inputs(subject)) return SEC_FAIL("outputs can be judged only with all of their inputs");
    if (!sec_subject_has_reference(subject)) return SEC_FAIL("outputs can be judged only with an .op or a .reference");

    for (int o = 0; o < subject->signature.outputs; o++)
        if (!subject->signature.tensor[subject->signature.inputs + o].saved) SEC_TRY(take_output(request, o, pool));
    return 0;
}

static void judge_computed_outputs(void *context, const sec_case *test_case, sec_case_result *result) {
    const check_request *request = context;
    sec_judge_case(&request->subject, test_case, &request->computed, result);
}

static void note_progress(void *context, const sec_case *test_case, double fraction_done) {
    check_request *request = context;
    (void)test_case;
    request->fraction_done = fraction_done;
}

static void announce_case(const check_request *request, const sec_case *test_case) {
    char shape[1024] = "";
    char attributes[1024] = "";
    sec_case_shape(&request->subject.signature, test_case, ",", shape, sizeof shape);
    sec_case_attributes(&request->subject.signature, test_case, attributes, sizeof attributes);

    const secant_case next = {
        .shape = shape,
        .attributes = attributes,
        .values = sec_value_names[test_case->values],
        .layout = sec_layout_names[test_case->layout],
        .seed = test_case->seed,
        .fraction_done = request->fraction_done,
    };
    request->options.on_case(request->options.user, &next);
}

/* The caller hears of the variations of a failure too, since one of those may crash. */
static void run_announced_case(void *context, const sec_case *test_case, sec_case_result *result) {
    const check_request *request = context;
    if (request->options.on_case) announce_case(request, test_case);
    sec_run_case(&request->subject, test_case, result);
}

static int run_request(check_request *request, sec_pool *pool) {
    const sec_signature *signature = &request->subject.signature;
    SEC_TRY(start_constraints(&request->options, &request->constraints));
    SEC_TRY(sec_constrain_attributes(signature, &request->constraints, request->options.attributes));
    SEC_TRY(take_inputs(request, pool));
    SEC_TRY(sec_constrain_shape(signature, &request->constraints, request->options.shape));
    SEC_TRY(sec_constrain_example(signature, &request->constraints, request->options.example));

    /* A caller with inputs of its own may be in a loop over many, and wants a failure to be cheap. */
    request->constraints.stops_at_first = request->options.quick || sec_subject_has_all_inputs(&request->subject);

    if (!request->options.outputs) {
        const sec_runner runner = {.run = run_announced_case, .context = request, .announce = note_progress};
        sec_check(&request->subject, &request->constraints, &runner, &request->result);
        return 0;
    }

    SEC_TRY(take_outputs(request, pool));
    const sec_runner runner = {.run = judge_computed_outputs, .context = request};
    sec_check_computed(&request->subject, &request->constraints, &runner, &request->result);
    return 0;
}

static void hand_over_further_faults(const check_request *request) {
    const secant_options *options = &request->options;
    for (int f = 0; f < request->result.further_count && options->on_further_fault; f++) {
        secant_result fault;
        sec_fill_public_fault(&request->subject, &request->result.further[f], &fault);
        options->on_further_fault(options->user, &fault);
    }
}

int secant_check_sized(const secant_kernel *kernel, size_t kernel_size, const secant_options *options,
                       size_t options_size, secant_result *result, size_t result_size) {
    sec_pool pool = {0};
    check_request *request = SEC_NEW(&pool, check_request, 1);
    int status = request ? take_options(request, options, options_size) : SEC_FAILED;
    if (!status) status = open_subject(request, kernel, kernel_size);
    if (!status) status = run_request(request, &pool);

    secant_result whole = {
        .verdict = SECANT_ERROR, .resolution = INFINITY, .worst_resolution = INFINITY, .position = SEC_NO_TENSOR};
    if (status) {
        SEC_PRINT(whole.message, "%s", sec_message());
        SEC_PRINT(whole.summary, "%s", sec_message());
    } else {
        sec_fill_public_result(&request->subject, &request->result, &whole);
        hand_over_further_faults(request);
    }

    if (result) {
        memset(result, 0, result_size);
        memcpy(result, &whole, SEC_MIN(result_size, sizeof whole));
    }
    if (request) sec_subject_close(&request->subject);
    sec_pool_free(&pool);
    return whole.verdict;
}
