/* Plants a fault in the tuned LSTM: the gradients of one gate's parameters are 1% too large. The checker must find it
 * and name the gate, both in the kernel alone and inside a whole model. */
#include "cpu/cpu.h"
#include "tests/tap.h"
#include "train/model/model_kernel.h"
#include "verify/check.h"

enum { GATES = 4 };

/* The positions of the parameters among the LSTM's inputs. Each has the rows of one gate after those of another. */
enum { WEIGHT_IH = 3, WEIGHT_HH, BIAS };

typedef enum { BY_REFERENCE, BY_DIFFERENCES } check_method;

static const secant_kernel *tuned_lstm;
static secant_kernel faulty_lstm;
static int faulty_gate;

static void enlarge_faulty_gate(const secant_tensor *gradient) {
    const int64_t gate_size = secant_count(gradient) / GATES;
    for (int64_t i = faulty_gate * gate_size; i < (faulty_gate + 1) * gate_size; i++) {
        if (tuned_lstm->dtype == SECANT_F32)
            ((float *)gradient->data)[i] *= 1.01F;
        else
            ((double *)gradient->data)[i] *= 1.01;
    }
}

static int faulty_backward(const secant_call *call) {
    const int code = tuned_lstm->backward(call);
    for (int input = WEIGHT_IH; input <= BIAS; input++) enlarge_faulty_gate(&call->din[input]);
    return code;
}

/* Lists the CPU's kernels, with the faulty LSTM in place of the tuned one. */
static const secant_kernel *faulty_kernel_at(const sec_device *device, int index) {
    const secant_kernel *kernel = sec_cpu_backend.kernel(device, index);
    return kernel == tuned_lstm ? &faulty_lstm : kernel;
}

/* Checks a kernel on ordinary values, and leaves its finding as the message, which a failed assertion prints. `shape`
 * may be NULL. */
static sec_kernel_result check(const secant_kernel *kernel, sec_device *device, check_method method,
                               const char *shape) {
    static sec_subject subject;
    sec_kernel_result result = {.verdict = SEC_ERROR};
    sec_constraints constraints = {
        .seed = 1, .is_quick = true, .stops_at_first = true, .has_values = true, .values = SEC_ORDINARY};

    int status = sec_subject_open(&subject, kernel, device);
    if (!status) status = sec_constrain_shape(&subject.signature, &constraints, shape);
    if (method == BY_DIFFERENCES) {
        subject.wide_reference = NULL;
        subject.native_reference = NULL;
    }
    if (!status) sec_check(&subject, &constraints, NULL, &result);
    sec_subject_close(&subject);

    sec_set_message("%s; %s", result.finding.what, result.finding.why);
    return result;
}

static bool blames_a_gate(const sec_kernel_result *result) {
    return result->verdict == SEC_FINDING && result->finding.diagnosis == SEC_GATE;
}

static void test_kernel(sec_device *device, check_method method) {
    const sec_kernel_result result = check(&faulty_lstm, device, method, NULL);
    const bool is_in_a_parameter = result.finding.tensor >= WEIGHT_IH && result.finding.tensor <= BIAS;
    OK(blames_a_gate(&result) && is_in_a_parameter, "gate %d, 1%% off in %s, is found by %s", faulty_gate,
       sec_dtype(tuned_lstm->dtype)->name, method == BY_DIFFERENCES ? "finite differences" : "the reference");
}

static void test_model(sec_device *device) {
    static const char shape[] = "t=4,b=2,h=6";
    static sec_model model;
    static sec_model_kernel model_kernel;
    const sec_config config = {.dtype = tuned_lstm->dtype, .embed = 5, .hidden = 6, .layers = 2};
    const sec_data_form form = {.symbols = 11, .classes = 11};
    sec_model_plan(&model, &config, &form);
    sec_model_kernel_init(&model_kernel, &model, SEC_NO_GROUP, model.dtype, device);

    const sec_kernel_result correct = check(&model_kernel.kernel, device, BY_DIFFERENCES, shape);
    OK(correct.verdict == SEC_PASS, "a whole model passes finite differences");

    sec_backend faulty_backend = sec_cpu_backend;
    faulty_backend.kernel = faulty_kernel_at;
    device->backend = &faulty_backend;
    const sec_kernel_result faulty = check(&model_kernel.kernel, device, BY_DIFFERENCES, shape);
    OK(blames_a_gate(&faulty), "and fails with that fault inside it");
    device->backend = &sec_cpu_backend;
}

static void test_dtype(sec_device *device, secant_dtype dtype) {
    if (sec_device_kernel(device, "lstm", dtype, &tuned_lstm)) return;
    faulty_lstm = *tuned_lstm;
    faulty_lstm.backward = faulty_backward;

    for (int gate = 0; gate < GATES; gate++) {
        faulty_gate = gate;
        test_kernel(device, BY_REFERENCE);
        test_kernel(device, BY_DIFFERENCES);
    }
    test_model(device);
}

int main(void) {
    const sec_backend *const backends[] = {&sec_cpu_backend, NULL};
    sec_device device;
    if (!OK(!sec_device_open(&device, backends, "cpu", 1), "cpu opens")) return tap_done();

    test_dtype(&device, SECANT_F64);
    test_dtype(&device, SECANT_F32);
    sec_device_close(&device);
    return tap_done();
}
