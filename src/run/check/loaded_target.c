/* Turns each kind of target into a subject for the checker. */
#include "run/check/loaded_target.h"

#include "core/text.h"
#include "device/plugin.h"
#include "ops/op.h"
#include "run/check/inputs_file.h"
#include "run/common/backends.h"

/* The default size of a batch for a checkpoint's model. It takes every path through the model, and keeps the references
 * quick. */
enum { MODEL_TIME_STEPS = 5, MODEL_BATCH_ROWS = 2 };

/* Opens the device that the user chose, or else the one named `by_default`. */
static int open_device(sec_loaded_target *loaded, const char *by_default) {
    const char *name = *loaded->target.device ? loaded->target.device : by_default;
    const sec_device_options options = {
        .threads = loaded->target.threads,
        .has_bf16_products = loaded->target.has_bf16_products,
    };
    SEC_TRY(sec_device_open_with(&loaded->device, sec_backends, name, options));

    SEC_PRINT(loaded->info.device, "%s", loaded->device.name);
    SEC_PRINT(loaded->info.device_note, "%s", loaded->device.note);
    loaded->info.is_device_emulated = loaded->device.emulator != NULL;
    loaded->info.is_device_gpu = !sec_device_is_host(&loaded->device);
    return 0;
}

/* Records that the kernel exists, and what its descriptor says. */
static void record_kernel(sec_loaded_target *loaded, const secant_kernel *kernel) {
    sec_kernel_info *info = &loaded->info;
    info->exists = true;
    info->dtype = kernel->dtype;
    SEC_PRINT(info->op, "%s", kernel->op ? kernel->op : "");
    SEC_PRINT(info->limits, "%s", kernel->limits ? kernel->limits : "");

    if (kernel->name && *kernel->name) {
        SEC_PRINT(info->name, "%s", kernel->name);
    } else if (*info->op) {
        SEC_PRINT(info->name, "%s", info->op);
    } else {
        SEC_PRINT(info->name, "kernel%d", (int)loaded->target.kernel_index);
    }
}

static int load_built_in(sec_loaded_target *loaded) {
    SEC_TRY(open_device(loaded, ""));

    const secant_kernel *kernel = loaded->device.backend->kernel(&loaded->device, (int)loaded->target.kernel_index);
    if (!kernel) return 0;

    record_kernel(loaded, kernel);
    return sec_subject_open(&loaded->subject, kernel, &loaded->device);
}

/* Opens a device for a plug-in's kernel, whose descriptor asks for a `kind` of device. */
static int open_plugin_device(sec_loaded_target *loaded, const char *kind) {
    const int status = open_device(loaded, kind);
    if (status == SEC_ABSENT) {
        loaded->info.is_device_absent = true;
        return SEC_STATUS(SEC_UNSUPPORTED, "%s; with --device emu it is checked on an emulated GPU", sec_message());
    }
    if (status) return status;

    if (strcmp(loaded->device.backend->kind, kind) != 0)
        return SEC_STATUS(SEC_UNSUPPORTED, "it is a %s kernel, which device %s does not run", kind,
                          loaded->device.name);
    return 0;
}

/* Returns the device's own kernel for the same op and dtype as a plug-in's, or NULL. */
static const secant_kernel *find_baseline(const sec_device *device, const secant_kernel *kernel) {
    const secant_kernel *op = kernel->op ? sec_op_named(kernel->op, SECANT_F64) : NULL;
    return op ? sec_backend_kernel(device->backend, device, op->op, kernel->dtype) : NULL;
}

static int copy_descriptor(const secant_plugin_info *plugin, uint64_t index, secant_kernel *kernel) {
    return sec_kernel_copy(kernel, (const char *)plugin->kernels + index * plugin->kernel_size, plugin->kernel_size);
}

/* Loading a plug-in runs its constructors and those of its libraries, which may crash, hang or end the process.
 * Starting a GPU is slow, and is not the plug-in's doing. */
static int load_library(sec_loaded_target *loaded, const secant_plugin_info **plugin) {
    const sec_target *target = &loaded->target;
    const bool is_emulated = target->is_emulated && sec_gpu_kind_of(target->device).emulator;

    loaded->monitor->phase = SEC_IN_LOADING;
    const int status = sec_plugin_load(target->path, is_emulated ? SEC_BIND_LAZILY : SEC_BIND_NOW, plugin);
    loaded->monitor->phase = SEC_IN_CHECKER;
    return status;
}

static int load_plugin(sec_loaded_target *loaded) {
    const uint64_t index = (uint64_t)loaded->target.kernel_index;
    const secant_plugin_info *plugin;
    SEC_TRY(load_library(loaded, &plugin));
    if (index >= plugin->count) return 0;

    secant_kernel kernel;
    SEC_TRY(copy_descriptor(plugin, index, &kernel));
    record_kernel(loaded, &kernel);

    const char *kind = kernel.device ? kernel.device : "cpu";
    SEC_PRINT(loaded->info.device, "%s", kind);
    if (strcmp(kind, "cpu") != 0 && strcmp(kind, "cuda") != 0)
        return SEC_FAIL("the descriptor's .device must be \"cpu\" or \"cuda\", not \"%s\"", kind);

    /* The subject comes first, so that a mistake in the descriptor is reported even where the device is absent. */
    SEC_TRY(sec_subject_open(&loaded->subject, &kernel, &loaded->device));
    SEC_TRY(open_plugin_device(loaded, kind));
    if (loaded->device.emulator) SEC_TRY(loaded->device.emulator->adopt(plugin));

    loaded->subject.baseline = find_baseline(&loaded->device, &kernel);
    return 0;
}

/* Chooses the default size of a model's batch. A model without time steps gets as many examples in its batch rows,
 * since batch norm needs more than a few. */
static void choose_batch_size(const sec_signature *signature, int64_t *default_dim) {
    const int time = sec_find_dim(signature, "t");
    const int batch = sec_find_dim(signature, "b");
    const bool has_time = time >= 0;

    if (has_time) default_dim[time] = MODEL_TIME_STEPS;
    if (batch >= 0) default_dim[batch] = has_time ? MODEL_BATCH_ROWS : MODEL_TIME_STEPS * MODEL_BATCH_ROWS;
}

/* Gives the subject a model's weights, as the inputs that are named after its parameters. */
static void give_weights(sec_subject *subject, const sec_model *model, double *weights) {
    const sec_signature *signature = &subject->signature;
    for (int g = 0; g < model->groups; g++) {
        const sec_param_group *group = &model->group[g];
        for (int p = 0; p < group->params; p++) {
            for (int input = 0; input < signature->inputs; input++) {
                if (strcmp(signature->tensor[input].name, group->param[p].name) != 0) continue;
                subject->given.in[input] = weights + group->start + group->param[p].offset;
            }
        }
    }
}

/* Verifies the checkpoint, opens the device, and gives the device's LSTM kernel. Its dtype is the one that the user
 * asked for, or else the stored one if the device has that, or else the device's default. */
static int open_device_for_checkpoint(sec_loaded_target *loaded, secant_dtype stored, const secant_kernel **lstm) {
    SEC_TRY(sec_checkpoint_verify(&loaded->checkpoint));
    SEC_TRY(open_device(loaded, "cpu"));

    const sec_device *device = &loaded->device;
    if (loaded->target.dtype) return sec_device_kernel(device, "lstm", loaded->target.dtype, lstm);
    if (sec_device_kernel(device, "lstm", stored, lstm) == 0) return 0;
    return sec_device_kernel(device, "lstm", device->backend->dtype, lstm);
}

/* Loads a layer of a file that `secant import` wrote: the device's LSTM, with that layer's weights as its inputs. */
static int load_imported_layer(sec_loaded_target *loaded) {
    sec_target *target = &loaded->target;
    const int layer = (int)target->kernel_index;

    char bias_name[64];
    SEC_PRINT(bias_name, "params/lstm%d/bias", layer);
    const sec_entry *bias = sec_file_find(&loaded->checkpoint.file, bias_name);
    if (!bias) return 0;

    const secant_kernel *lstm;
    SEC_TRY(open_device_for_checkpoint(loaded, bias->dtype, &lstm));
    record_kernel(loaded, lstm);
    SEC_PRINT(loaded->info.name, "lstm%d", layer);
    SEC_PRINT(target->inputs, "%s", target->path);
    SEC_PRINT(target->group, "params/lstm%d", layer);

    SEC_TRY(sec_subject_open(&loaded->subject, lstm, &loaded->device));
    choose_batch_size(&loaded->subject.signature, loaded->info.default_dim);
    return 0;
}

/* Makes the subject a model, or one of its DNI modules, with the dtype and the precision of the device's LSTM. Its
 * references are the same chain of ops on the host. */
static int open_model_subject(sec_loaded_target *loaded, int dni_group, const secant_kernel *lstm) {
    const secant_dtype dtype = lstm->dtype;
    const sec_model *model = &loaded->checkpoint.model;
    sec_subject *subject = &loaded->subject;
    const secant_dtype wide_dtype = dtype == SECANT_F64 ? SEC_WIDE : SECANT_F64;
    sec_model_kernel_init(&loaded->model, model, dni_group, dtype, &loaded->device);
    sec_model_kernel_init(&loaded->native_reference, model, dni_group, sec_compute_dtype(dtype), &subject->host);
    sec_model_kernel_init(&loaded->wide_reference, model, dni_group, wide_dtype, &subject->host);

    loaded->model.kernel.precision = lstm->precision;
    record_kernel(loaded, &loaded->model.kernel);
    SEC_TRY(sec_subject_open(subject, &loaded->model.kernel, &loaded->device));
    subject->native_reference = &loaded->native_reference.kernel;
    subject->wide_reference = &loaded->wide_reference.kernel;
    return 0;
}

/* A case looks up only a few rows of an embedding, so a large one is cut to this many. */
enum { MODEL_EMBEDDING_ROWS = 1024 };

/* Kernel 0 of a checkpoint is its model. The others are its DNI modules, whose parameter groups follow the head's. */
static int load_model(sec_loaded_target *loaded) {
    const sec_model *model = &loaded->checkpoint.model;
    const int index = (int)loaded->target.kernel_index;
    const int dni_group = index == 0 ? SEC_NO_GROUP : model->group_of[SEC_HEAD][model->layers - 1] + index;
    if (dni_group >= model->groups) return 0;

    const secant_kernel *lstm;
    double *weights;
    SEC_TRY(open_device_for_checkpoint(loaded, model->dtype, &lstm));
    sec_checkpoint_cut_embedding(&loaded->checkpoint, MODEL_EMBEDDING_ROWS);
    if (index == 0) loaded->info.rows_left_out = loaded->checkpoint.rows_left_out;
    SEC_TRY(sec_checkpoint_weights(&loaded->checkpoint, &weights));
    SEC_TRY(open_model_subject(loaded, dni_group, lstm));

    const sec_signature *signature = &loaded->subject.signature;
    give_weights(&loaded->subject, model, weights);
    loaded->constraints.dim[sec_find_dim(signature, "h")] = model->hidden;
    choose_batch_size(signature, loaded->info.default_dim);
    return 0;
}

static int load_checkpoint(sec_loaded_target *loaded) {
    /* A file of imported layers does not open as a checkpoint, since it has no model, but its tensors can be read. */
    const int status = sec_checkpoint_open(&loaded->checkpoint, loaded->target.path);
    if (loaded->checkpoint.is_import) return load_imported_layer(loaded);
    return status ? status : load_model(loaded);
}

/* Makes a subject of a descriptor whose kernel is not to be run. */
static int open_op(sec_loaded_target *loaded, secant_kernel kernel) {
    const sec_target *target = &loaded->target;
    if (target->dtype) kernel.dtype = target->dtype;
    if (target->has_results && !target->dtype) {
        SEC_TRY(sec_kernel_signature(&kernel, &loaded->subject.signature));
        SEC_TRY(sec_inputs_file_dtype(target, &loaded->subject.signature, &kernel.dtype));
    }

    record_kernel(loaded, &kernel);
    return sec_subject_open(&loaded->subject, &kernel, NULL);
}

static int load_op(sec_loaded_target *loaded) {
    if (loaded->target.kernel_index > 0) return 0;

    const secant_kernel *op = sec_op_named(loaded->target.path, SECANT_F64);
    if (!op) return sec_no_such_op(loaded->target.path);

    secant_kernel kernel = *op;
    kernel.dtype = SECANT_F32;
    return open_op(loaded, kernel);
}

/* Finds the descriptor with a reference that the user named, or else the only one. Several of one name, as for several
 * dtypes, count as one. */
static int find_own_op(const secant_plugin_info *plugin, const char *wanted, secant_kernel *found) {
    *found = (secant_kernel){0};
    for (uint64_t index = 0; index < plugin->count; index++) {
        secant_kernel kernel;
        SEC_TRY(copy_descriptor(plugin, index, &kernel));
        if (!kernel.name) kernel.name = kernel.op ? kernel.op : "kernel";
        if ((!kernel.reference && !kernel.op) || (*wanted && strcmp(kernel.name, wanted) != 0)) continue;

        if (!found->name) *found = kernel;
        if (strcmp(found->name, kernel.name) != 0)
            return SEC_FAIL("it has several kernels, such as %s and %s; choose one with --kernel", found->name,
                            kernel.name);
    }

    if (found->name) return 0;
    return SEC_FAIL("it has no kernel %s%s%swith a .reference or an .op", *wanted ? "named " : "", wanted,
                    *wanted ? " " : "");
}

/* The descriptor needs no functions but its reference, and the file may have gradients all the same. */
static int load_own_op(sec_loaded_target *loaded) {
    if (loaded->target.kernel_index > 0) return 0;

    const secant_plugin_info *plugin;
    secant_kernel kernel;
    SEC_TRY(load_library(loaded, &plugin));
    SEC_TRY(find_own_op(plugin, loaded->target.kernel_name, &kernel));

    const secant_kernel *op = kernel.op && !kernel.reference ? sec_op_named(kernel.op, SECANT_F64) : NULL;
    loaded->info.is_forward_only = kernel.forward && !kernel.backward;
    kernel.forward = sec_absent_pass;
    kernel.backward = op && !op->backward ? NULL : sec_absent_pass;
    if (!kernel.dtype) kernel.dtype = SECANT_F32;
    return open_op(loaded, kernel);
}

static int load_kernel(sec_loaded_target *loaded) {
    switch (loaded->target.kind) {
    case SEC_TARGET_BUILT_IN: return load_built_in(loaded);
    case SEC_TARGET_PLUGIN: return load_plugin(loaded);
    case SEC_TARGET_CHECKPOINT: return load_checkpoint(loaded);
    case SEC_TARGET_OWN_OP: return load_own_op(loaded);
    default: return load_op(loaded);
    }
}

static int read_inputs_file(sec_loaded_target *loaded) {
    const sec_signature *signature = &loaded->subject.signature;
    sec_arrays *results = &loaded->stored_results;
    SEC_TRY(sec_inputs_file_read(&loaded->target, &loaded->subject, &loaded->constraints, results, &loaded->pool));

    bool *has_result = loaded->info.has_result;
    for (int input = 0; input < signature->inputs; input++) has_result[input] = results->din[input] != NULL;
    for (int output = 0; output < signature->outputs; output++)
        has_result[signature->inputs + output] = results->out[output] != NULL;
    return 0;
}

int sec_loaded_target_open(sec_loaded_target *loaded, const sec_target *target, sec_monitor *monitor) {
    memset(loaded, 0, sizeof *loaded);
    loaded->target = *target;
    loaded->monitor = monitor;
    SEC_TRY(load_kernel(loaded));
    loaded->subject.monitor = monitor;
    if (!loaded->info.exists) return 0;

    if (*loaded->target.save) {
        loaded->saving = (sec_saving){.path = loaded->target.save, .kernel = loaded->info.name};
        loaded->subject.save = sec_saved_write;
        loaded->subject.save_context = &loaded->saving;
    }
    return *loaded->target.inputs ? read_inputs_file(loaded) : 0;
}

void sec_loaded_target_close(sec_loaded_target *loaded) {
    sec_subject_close(&loaded->subject);
    sec_device_close(&loaded->device);
    sec_checkpoint_close(&loaded->checkpoint);
    sec_pool_free(&loaded->pool);
}
