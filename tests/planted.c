/* The tuned LSTM with one gate's gradient 1% off must fail, alone and inside a whole model. */
#include "cpu/cpu.h"
#include "tests/tap.h"
#include "train/model/model_kernel.h"
#include "verify/check.h"

static const secant_kernel *tuned;
static secant_kernel spoilt;
static int gate;

static int backward(const secant_call *c) {
    const int status = tuned->backward(c);
    for (int k = 3; k < 6; k++) {
        const int64_t quarter = secant_count(&c->din[k]) / 4;
        for (int64_t i = gate * quarter; i < (gate + 1) * quarter; i++)
            if (tuned->dtype == SECANT_F32)
                ((float *)c->din[k].data)[i] *= 1.01F;
            else
                ((double *)c->din[k].data)[i] *= 1.01;
    }
    return status;
}

static const secant_kernel *with_spoilt(const sec_device *device, int index) {
    const secant_kernel *kernel = sec_cpu_backend.kernel(device, index);
    return kernel == tuned ? &spoilt : kernel;
}

static sec_kernel_result check(const secant_kernel *kernel, sec_device *device, bool by_differences, const char *shape) {
    static sec_subject subject;
    sec_kernel_result conclusion = {.verdict = SEC_ERROR};
    sec_constraints plan = {.seed = 1, .has_values = true};
    if (!sec_subject_open(&subject, kernel, device) && !sec_constrain_shape(&subject.signature, &plan, shape)) {
        if (by_differences) subject.wide_reference = subject.native_reference = NULL;
        sec_check(&subject, &plan, NULL, &conclusion);
    }
    sec_subject_close(&subject);
    sec_set_message("%s; %s", conclusion.finding.what, conclusion.finding.why);
    return conclusion;
}

static void test_kernel(sec_device *device) {
    for (int run = 0; run < 8; run++) {
        gate = run / 2;
        const sec_kernel_result c = check(&spoilt, device, run % 2, NULL);
        OK(c.verdict == SEC_FINDING && c.finding.diagnosis == SEC_GATE && c.finding.tensor >= 3 && c.finding.tensor < 6,
           "gate %d, 1%% off in %s, is found by %s", gate, sec_dtype(tuned->dtype)->name,
           run % 2 ? "finite differences" : "the reference");
    }
}

static void test_model(sec_device *device) {
    static const char shape[] = "t=4,b=2,h=6";
    static sec_whole whole;
    sec_backend backend = sec_cpu_backend;
    static sec_model model;
    sec_model_plan(&model, &(sec_config){.dtype = tuned->dtype, .embed = 5, .hidden = 6, .layers = 2},
                   &(sec_data_form){.symbols = 11, .classes = 11});
    sec_whole_init(&whole, &model, -1, model.dtype, device);
    OK(check(&whole.kernel, device, true, shape).verdict == SEC_PASS, "a whole model passes finite differences");
    backend.kernel = with_spoilt;
    device->backend = &backend;
    const sec_kernel_result c = check(&whole.kernel, device, true, shape);
    OK(c.verdict == SEC_FINDING && c.finding.diagnosis == SEC_GATE, "and fails with that fault inside it");
    device->backend = &sec_cpu_backend;
}

int main(void) {
    sec_device device;
    if (!OK(!sec_device_open(&device, (const sec_backend *[]){&sec_cpu_backend, NULL}, "cpu", 1), "cpu opens"))
        return tap_done();
    for (secant_dtype dtype = SECANT_F64; dtype <= SECANT_F32 && !sec_device_kernel(&device, "lstm", dtype, &tuned);
         dtype++) {
        spoilt = *tuned;
        spoilt.backward = backward;
        test_kernel(&device);
        test_model(&device);
    }
    sec_device_close(&device);
    return tap_done();
}
