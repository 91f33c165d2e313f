/* Builds the secant_call of a kernel from its signature, and runs the kernel's functions on it. */
#include "device/launch.h"

static int allocate_arrays(sec_launch *launch, const sec_signature *signature) {
    const int tensors = signature->inputs + signature->outputs;
    launch->in = SEC_NEW(&launch->pool, secant_tensor, tensors);
    launch->din = SEC_NEW(&launch->pool, secant_tensor, tensors);
    launch->rows = SEC_NEW(&launch->pool, secant_tensor, signature->inputs);
    launch->attribute = SEC_NEW(&launch->pool, secant_attribute, signature->attributes);
    launch->dim = SEC_NEW(&launch->pool, secant_attribute, signature->dims);
    if (launch->pool.failed) return SEC_FAILED;

    launch->out = launch->in + signature->inputs;
    launch->dout = launch->din + signature->inputs;
    return 0;
}

/* Gives a sparse input's gradient its number of rows, and describes the tensor that numbers those rows. */
static int describe_sparse_gradient(const sec_spec *spec, sec_sizes sizes, secant_tensor *gradient,
                                    secant_tensor *rows) {
    gradient->shape[0] = sec_extent_value(&spec->rows, sizes);

    int64_t count;
    if (!sec_shape_count(gradient->shape, gradient->rank, &count) || count == 0)
        return SEC_FAIL("the sparse gradient of %s has no valid size at this shape", spec->name);

    *rows = sec_tensor(NULL, SECANT_I32, 1, gradient->shape);
    return 0;
}

/* Describes each input and output, and its gradient. */
static int describe_tensors(sec_launch *launch, const sec_signature *signature, sec_sizes sizes, bool as_reference) {
    const secant_dtype dtype = launch->kernel->dtype;
    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        const sec_spec *spec = &signature->tensor[k];
        secant_tensor *tensor = &launch->in[k];
        secant_tensor *gradient = &launch->din[k];

        SEC_TRY(sec_spec_tensor(spec, sizes, dtype, tensor));
        if (as_reference) tensor->dtype = spec->reference_dtype ? spec->reference_dtype : dtype;

        *gradient = *tensor;
        if (spec->sparse && !as_reference) SEC_TRY(describe_sparse_gradient(spec, sizes, gradient, &launch->rows[k]));
    }
    return 0;
}

/* The names are copied, since the launch may outlive the signature. */
static int describe_sizes(sec_launch *launch, const sec_signature *signature, sec_sizes sizes) {
    for (int d = 0; d < signature->dims; d++) {
        launch->dim[d].name = sec_pool_print(&launch->pool, "%s", signature->dim[d].name);
        launch->dim[d].value = (double)sizes.dim[d];
    }

    for (int a = 0; a < signature->attributes; a++) {
        launch->attribute[a].name = sec_pool_print(&launch->pool, "%s", signature->attribute[a].name);
        launch->attribute[a].value = sizes.attribute[a];
    }
    return launch->pool.failed ? SEC_FAILED : 0;
}

int sec_launch_open(sec_launch *launch, sec_device *device, const secant_kernel *kernel, const sec_signature *signature,
                    sec_sizes sizes, bool as_reference) {
    double defaults[SEC_MAX_ATTRIBUTES] = {0};
    for (int a = 0; a < signature->attributes; a++) defaults[a] = signature->attribute[a].choice[0];
    if (!sizes.attribute) sizes.attribute = defaults;

    *launch = (sec_launch){.kernel = kernel, .device = device, .dims = signature->dims};
    SEC_TRY(allocate_arrays(launch, signature));
    SEC_TRY(describe_tensors(launch, signature, sizes, as_reference));
    SEC_TRY(describe_sizes(launch, signature, sizes));

    launch->call = (secant_call){
        .size = sizeof(secant_call),
        .in = launch->in,
        .out = launch->out,
        .dout = launch->dout,
        .din = launch->din,
        .rows = launch->rows,
        .attribute = launch->attribute,
        .inputs = signature->inputs,
        .outputs = signature->outputs,
        .attributes = signature->attributes,
        .user = kernel->user,
        .dim = launch->dim,
        .dims = signature->dims,
    };
    return 0;
}

void sec_launch_set(sec_launch *launch, const char *attribute, double value) {
    for (int a = 0; a < launch->call.attributes; a++)
        if (strcmp(launch->attribute[a].name, attribute) == 0) launch->attribute[a].value = value;
}

/* Readies this thread and the call for the kernel's `prepare` or `destroy`. */
static int enter_device(sec_launch *launch) {
    const sec_device *device = launch->device;
    return device->backend->runtime->enter(device->stream, &launch->call);
}

int sec_launch_prepare(sec_launch *launch) {
    const secant_kernel *kernel = launch->kernel;
    SEC_TRY(enter_device(launch));

    if (kernel->prepare) {
        const int code = kernel->prepare(&launch->call, &launch->call.state);
        SEC_TRY(sec_kernel_status(code));
    }
    launch->prepared = true;

    if (kernel->workspace) launch->call.workspace_size = kernel->workspace(&launch->call);
    return 0;
}

static int enqueue_pass(sec_launch *launch, secant_function pass) {
    const sec_device *device = launch->device;
    return device->backend->runtime->run(device->stream, pass, &launch->call);
}

int sec_launch_forward(sec_launch *launch) {
    return enqueue_pass(launch, launch->kernel->forward);
}

int sec_launch_backward(sec_launch *launch) {
    return enqueue_pass(launch, launch->kernel->backward);
}

void sec_launch_close(sec_launch *launch) {
    if (launch->prepared && launch->kernel->destroy) {
        (void)enter_device(launch); /* the state is to be released even on a device that has failed */
        launch->kernel->destroy(launch->call.state);
    }

    launch->prepared = false;
    sec_pool_free(&launch->pool);
}

const char *sec_pass_name(sec_pass pass) {
    return pass == SEC_BACKWARD_PASS ? "backward" : "forward";
}
