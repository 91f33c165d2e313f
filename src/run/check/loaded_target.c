#include "run/check/loaded_target.h"

#include "core/text.h"
#include "device/plugin.h"
#include "ops/op.h"
#include "run/common/backends.h"

/* A window this long and wide takes every path through the model, and keeps its references quick. */
enum { MODEL_STEPS = 5, MODEL_LANES = 2 };

static int open_device(sec_fixture *f, const char *name) {
    SEC_TRY(sec_device_open(&f->device, sec_backends, name, f->target.threads));
    SEC_PRINT(f->label.device, "%s", f->device.name);
    SEC_PRINT(f->label.note, "%s", f->device.note);
    return 0;
}

static void label(sec_fixture *f, const secant_kernel *kernel) {
    f->label.exists = true;
    f->label.dtype = kernel->dtype;
    SEC_PRINT(f->label.op, "%s", kernel->op ? kernel->op : "");
    SEC_PRINT(f->label.limits, "%s", kernel->limits ? kernel->limits : "");
    SEC_PRINT(f->label.name, "%s", kernel->name && *kernel->name ? kernel->name : f->label.op);
    if (!*f->label.name) SEC_PRINT(f->label.name, "kernel%d", (int)f->target.index);
}

static int open_built_in(sec_fixture *f) {
    SEC_TRY(open_device(f, f->target.device));
    const secant_kernel *kernel = f->device.backend->kernel(&f->device, (int)f->target.index);
    if (!kernel) return 0;
    label(f, kernel);
    return sec_subject_open(&f->subject, kernel, &f->device);
}

static int open_plug_in(sec_fixture *f) {
    const secant_plugin_info *plugin;
    secant_kernel kernel;
    SEC_TRY(sec_plugin_load(f->target.path, &plugin));
    if ((uint64_t)f->target.index >= plugin->count) return 0;
    SEC_TRY(sec_kernel_copy(&kernel, (const char *)plugin->kernels + f->target.index * plugin->kernel_size,
                            plugin->kernel_size));
    label(f, &kernel);
    const char *kind = kernel.device ? kernel.device : "cpu";
    SEC_PRINT(f->label.device, "%s", kind);
    if (strcmp(kind, "cpu") != 0 && strcmp(kind, "cuda") != 0)
        return SEC_FAIL("the descriptor's .device must be \"cpu\" or \"cuda\", not \"%s\"", kind);
    SEC_TRY(sec_subject_open(&f->subject, &kernel, &f->device));
    const int status = open_device(f, *f->target.device ? f->target.device : kind);
    if (status) return status == SEC_ABSENT ? SEC_UNSUPPORTED : status;
    const secant_kernel *op = kernel.op ? sec_op_named(kernel.op, SECANT_F64) : NULL;
    if (op) f->subject.baseline = sec_backend_kernel(f->device.backend, &f->device, op->op, kernel.dtype);
    if (strcmp(f->device.backend->kind, kind) == 0) return 0;
    return SEC_STATUS(SEC_UNSUPPORTED, "it is a %s kernel, which device %s does not run", kind, f->device.name);
}

static void suggest(sec_fixture *f, const char *dim, int64_t size) {
    const int d = sec_find_dim(&f->subject.signature, dim);
    if (d >= 0) f->label.usual_dim[d] = size;
}

/* Batch norm needs more than a few lanes. */
static void suggest_window(sec_fixture *f) {
    suggest(f, "t", MODEL_STEPS);
    suggest(f, "b", sec_find_dim(&f->subject.signature, "t") >= 0 ? MODEL_LANES : MODEL_STEPS * MODEL_LANES);
}

static void give_weights(sec_fixture *f, double *weights) {
    const sec_model *model = &f->checkpoint.model;
    const sec_signature *signature = &f->subject.signature;
    for (const sec_param_group *block = model->group; block < model->group + model->groups; block++)
        for (int p = 0; p < block->params; p++)
            for (int k = 0; k < signature->inputs; k++)
                if (strcmp(signature->tensor[k].name, block->param[p].name) == 0)
                    f->subject.given.in[k] = weights + block->start + block->param[p].offset;
    f->plan.dim[sec_find_dim(signature, "h")] = model->hidden;
}

/* The device's LSTM in the dtype that was asked for, or else in the stored one if the device has that. */
static int open_lstm(sec_fixture *f, secant_dtype stored, const secant_kernel **kernel) {
    SEC_TRY(sec_checkpoint_verify(&f->checkpoint));
    SEC_TRY(open_device(f, *f->target.device ? f->target.device : "cpu"));
    if (!f->target.dtype && sec_device_kernel(&f->device, "lstm", stored, kernel) == 0) return 0;
    return sec_device_kernel(&f->device, "lstm", f->target.dtype ? f->target.dtype : f->device.backend->dtype, kernel);
}

static int open_imported_layer(sec_fixture *f) {
    const secant_kernel *kernel;
    char name[64];
    SEC_PRINT(name, "params/lstm%d/bias", (int)f->target.index);
    const sec_entry *bias = sec_file_find(&f->checkpoint.file, name);
    if (!bias) return 0;
    SEC_TRY(open_lstm(f, bias->dtype, &kernel));
    label(f, kernel);
    SEC_PRINT(f->label.name, "lstm%d", (int)f->target.index);
    SEC_PRINT(f->target.group, "params/%s", f->label.name);
    SEC_PRINT(f->target.inputs, "%s", f->target.path);
    SEC_TRY(sec_subject_open(&f->subject, kernel, &f->device));
    suggest_window(f);
    return 0;
}

/* The model comes first, then each of its modules. */
static int open_model(sec_fixture *f) {
    const sec_model *model = &f->checkpoint.model;
    const secant_kernel *lstm;
    double *weights;
    const int status = sec_checkpoint_open(&f->checkpoint, f->target.path);
    if (f->checkpoint.is_import) return open_imported_layer(f);
    SEC_TRY(status);
    const int module = f->target.index ? model->group_of[SEC_HEAD][model->layers - 1] + (int)f->target.index : -1;
    if (module >= model->groups) return 0;
    SEC_TRY(open_lstm(f, model->dtype, &lstm));
    SEC_TRY(sec_checkpoint_weights(&f->checkpoint, &weights));
    sec_model_kernel_init(&f->whole[0], model, module, lstm->dtype, &f->device);
    sec_model_kernel_init(&f->whole[1], model, module, sec_arithmetic(lstm->dtype), &f->subject.host);
    sec_model_kernel_init(&f->whole[2], model, module, lstm->dtype == SECANT_F64 ? SEC_WIDE : SECANT_F64, &f->subject.host);
    label(f, &f->whole[0].kernel);
    SEC_TRY(sec_subject_open(&f->subject, &f->whole[0].kernel, &f->device));
    f->subject.native_reference = &f->whole[1].kernel;
    f->subject.wide_reference = &f->whole[2].kernel;
    give_weights(f, weights);
    suggest_window(f);
    return 0;
}

static int open_bare_op(sec_fixture *f) {
    const secant_kernel *op = sec_op_named(f->target.path, SECANT_F64);
    if (f->target.index) return 0;
    if (!op) return sec_no_such_op(f->target.path);
    secant_kernel kernel = *op;
    SEC_TRY(sec_kernel_signature(op, &f->subject.signature));
    kernel.dtype = f->target.dtype ? f->target.dtype : SECANT_F32;
    if (f->target.has_results && !f->target.dtype)
        SEC_TRY(sec_saved_dtype(&f->target, &f->subject.signature, &kernel.dtype));
    label(f, &kernel);
    return sec_subject_open(&f->subject, &kernel, NULL);
}

int sec_fixture_open(sec_fixture *f, const sec_target *target) {
    static int (*const open[])(sec_fixture *) = {open_built_in, open_plug_in, open_model, open_bare_op};
    memset(f, 0, sizeof *f);
    f->target = *target;
    SEC_TRY(open[target->kind](f));
    if (*target->save) f->subject.save = sec_saved_write;
    f->saving = (sec_saving){f->target.save, f->label.name};
    f->subject.save_context = &f->saving;
    return f->label.exists && *f->target.inputs ? sec_saved_load(f) : 0;
}

void sec_fixture_close(sec_fixture *f) {
    sec_subject_close(&f->subject);
    sec_device_close(&f->device);
    sec_checkpoint_close(&f->checkpoint);
    sec_pool_free(&f->pool);
}
