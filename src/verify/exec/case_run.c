#include "verify/exec/case_run.h"

#include "core/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

/* About how much memory the checks take for each element of a case. */
enum { BYTES_PER_ELEMENT = 128 };

/* A case that needs fewer bytes than this goes ahead unasked, since finding the limit means reading files. */
enum { SURELY_AVAILABLE = 1 << 26 };

static double bytes_for(int64_t elements) {
    return (double)elements * BYTES_PER_ELEMENT;
}

int sec_check_memory_limit(double bytes) {
    if (bytes <= SURELY_AVAILABLE || bytes <= sec_memory_limit()) return 0;

    return SEC_FAIL("the shape is too large for memory: checking it takes about %.3g GiB, and %.3g GiB is there",
                    bytes / (1 << 30), sec_memory_limit() / (1 << 30));
}

bool sec_can_check_whole_case(int64_t elements) {
    return elements <= SEC_HUGE_CASE && sec_check_memory_limit(bytes_for(elements)) == 0;
}

void sec_reset_case_result(sec_case_result *result) {
    *result = (sec_case_result){.finding.tensor = SEC_NO_TENSOR};
    for (int k = 0; k < SEC_MAX_TENSORS; k++) {
        result->out[k].resolution = INFINITY;
        result->din[k].resolution = INFINITY;
    }
}

static bool is_gradient(sec_operand_role role) {
    return role == SEC_DIN || role == SEC_DOUT;
}

static bool is_of_input(sec_operand_role role) {
    return role == SEC_IN || role == SEC_DIN;
}

static int describe_operand(sec_case_run *run, sec_operand_role role, int index, sec_operand *operand) {
    const sec_subject *subject = run->subject;
    const int tensor = is_of_input(role) ? index : subject->signature.inputs + index;
    *operand =
        (sec_operand){.role = role, .index = index, .tensor = tensor, .spec = &subject->signature.tensor[tensor]};

    SEC_TRY(sec_spec_tensor(operand->spec, sec_case_sizes(run->test_case), subject->kernel.dtype, &operand->shape));
    operand->count = secant_count(&operand->shape);
    operand->precision =
        sec_tensor_precision(subject->kernel.dtype, operand->shape.dtype, sec_precision_declared_for(run));

    const char *name = sec_subject_tensor_name(subject, tensor);
    operand->name = is_gradient(role) ? sec_pool_print(&run->pool, "the gradient of %s", name) : name;
    return operand->name ? 0 : SEC_FAILED;
}

/* Returns whether a call has an operand, and checks are to use it. */
static bool takes_part(const sec_case_run *run, const sec_operand *operand) {
    const sec_subject *subject = run->subject;
    if (operand->role == SEC_DIN && run->test_case->excused.result[operand->tensor]) return false;
    if (is_gradient(operand->role)) return sec_subject_differentiates(subject, operand->tensor);
    return operand->role == SEC_IN || !operand->spec->saved;
}

/* The operands that have been listed so far. */
typedef struct {
    sec_operand *next;
    const sec_arrays *computed; /* results from elsewhere, or NULL */
} operand_lister;

/* Returns whether there are values for an operand, where results were computed elsewhere. Marks a result that is
 * missing as absent. */
static bool is_available(const sec_case_run *run, const sec_arrays *computed, const sec_operand *operand) {
    const bool is_argument = operand->role == SEC_IN || operand->role == SEC_DOUT;
    if (is_argument) return sec_array(&run->subject->given, operand) != NULL;

    const bool is_absent = !sec_array(computed, operand) || run->test_case->excused.result[operand->tensor];
    sec_sharpness_of(run, operand)->is_absent = is_absent;
    return !is_absent;
}

static int list_role(sec_case_run *run, operand_lister *lister, sec_operand_role role, sec_operands *list) {
    const sec_signature *signature = &run->subject->signature;
    const int count = is_of_input(role) ? signature->inputs : signature->outputs;

    list->first = lister->next;
    for (int index = 0; index < count; index++) {
        sec_operand *operand = lister->next;
        SEC_TRY(describe_operand(run, role, index, operand));
        if (!takes_part(run, operand)) continue;
        if (lister->computed && !is_available(run, lister->computed, operand)) continue;
        lister->next++;
    }
    list->end = lister->next;
    return 0;
}

static int list_operands(sec_case_run *run, const sec_arrays *computed) {
    const sec_signature *signature = &run->subject->signature;
    const int most_operands = 2 * (signature->inputs + signature->outputs);
    operand_lister lister = {.next = SEC_NEW(&run->pool, sec_operand, most_operands), .computed = computed};
    if (!lister.next) return SEC_FAILED;

    SEC_TRY(list_role(run, &lister, SEC_IN, &run->in));
    SEC_TRY(list_role(run, &lister, SEC_DOUT, &run->dout));
    SEC_TRY(list_role(run, &lister, SEC_OUT, &run->out));
    SEC_TRY(list_role(run, &lister, SEC_DIN, &run->din));
    run->arguments = (sec_operands){.first = run->in.first, .end = run->dout.end};
    run->results = (sec_operands){.first = run->out.first, .end = run->din.end};
    return 0;
}

static int open_with_operands(sec_case_run *run, const sec_subject *subject, const sec_case *test_case,
                              const sec_arrays *computed, sec_case_result *result) {
    *run = (sec_case_run){.subject = subject, .test_case = test_case, .result = result, .finding = &result->finding};
    sec_reset_case_result(result);

    run->elements = sec_case_elements(&subject->signature, test_case);
    if (run->elements < 0) return SEC_FAILED;
    SEC_TRY(sec_check_memory_limit(bytes_for(run->elements)));

    run->random = sec_random_new(&run->pool);
    if (!run->random) return SEC_FAILED;
    return list_operands(run, computed);
}

int sec_case_run_open(sec_case_run *run, const sec_subject *subject, const sec_case *test_case,
                      sec_case_result *result) {
    SEC_TRY(open_with_operands(run, subject, test_case, NULL, result));
    SEC_TRY(sec_allocate_arrays(&run->values, run->arguments, &run->pool));
    return sec_allocate_arrays(&run->values, run->results, &run->pool);
}

int sec_case_run_open_computed(sec_case_run *run, const sec_subject *subject, const sec_case *test_case,
                               const sec_arrays *results, sec_case_result *result) {
    SEC_TRY(open_with_operands(run, subject, test_case, results, result));

    SEC_EACH (operand, run->arguments) {
        double *given = sec_array(&subject->given, operand);
        sec_round(given, operand->shape.dtype, operand->count);
        sec_set_array(&run->values, operand, given);
    }

    SEC_EACH (operand, run->results) sec_set_array(&run->values, operand, sec_array(results, operand));
    run->has_results = true;
    return 0;
}

void sec_case_run_close(sec_case_run *run) {
    sec_harness_close(&run->harness);
    sec_pool_free(&run->pool);
}

sec_sharpness *sec_sharpness_of(const sec_case_run *run, const sec_operand *operand) {
    return operand->role == SEC_DIN ? &run->result->din[operand->index] : &run->result->out[operand->index];
}

int sec_found_in(sec_finding *finding, const sec_operand *operand, sec_diagnosis diagnosis, const char *predicate,
                 ...) {
    char text[SEC_FINDING_TEXT_SIZE];
    va_list args;
    va_start(args, predicate);
    vsnprintf(text, sizeof text, predicate, args);
    va_end(args);

    return sec_found(finding, diagnosis, operand->tensor, is_gradient(operand->role), "%s %s", operand->name, text);
}
