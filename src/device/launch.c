#include "device/launch.h"

static int describe(sec_launch *launch, const sec_signature *signature, int k, const int64_t *dims, bool uniform) {
    const sec_spec *spec = &signature->tensor[k];
    secant_tensor *value = &launch->in[k], *gradient = &launch->din[k];
    SEC_TRY(sec_spec_tensor(spec, dims, launch->kernel->dtype, value));
    if (uniform && sec_is_float(value->dtype)) value->dtype = launch->kernel->dtype;
    *gradient = *value;
    if (spec->sparse && !uniform) {
        int64_t count;
        gradient->shape[0] = sec_extent_value(&spec->rows, dims);
        if (!sec_shape_count(gradient->shape, gradient->rank, &count) || !count)
            return SEC_FAIL("the sparse gradient of %s has no valid size at this shape", spec->name);
        launch->rows[k] = sec_tensor(NULL, SECANT_I32, 1, gradient->shape);
    }
    return 0;
}

int sec_launch_open(sec_launch *launch, sec_device *device, const secant_kernel *kernel, const sec_signature *signature,
                    const int64_t *dims, bool uniform) {
    int inputs = signature->inputs, tensors = inputs + signature->outputs;
    *launch = (sec_launch){.kernel = kernel, .device = device, .dims = signature->dims};
    launch->in = SEC_NEW(&launch->pool, secant_tensor, tensors);
    launch->din = SEC_NEW(&launch->pool, secant_tensor, tensors);
    launch->rows = SEC_NEW(&launch->pool, secant_tensor, inputs);
    launch->attribute = SEC_NEW(&launch->pool, secant_attribute, signature->attributes);
    if (launch->pool.failed) return SEC_FAILED;
    launch->out = launch->in + inputs;
    launch->dout = launch->din + inputs;
    for (int k = 0; k < tensors; k++) SEC_TRY(describe(launch, signature, k, dims, uniform));
    for (int a = 0; a < signature->attributes; a++) {
        const sec_attribute *attribute = &signature->attribute[a];
        launch->attribute[a] =
            (secant_attribute){sec_pool_print(&launch->pool, "%s", attribute->name), attribute->choice[0]};
    }
    launch->call = (secant_call){.size = sizeof(secant_call),
                                 .in = launch->in,
                                 .out = launch->out,
                                 .dout = launch->dout,
                                 .din = launch->din,
                                 .rows = launch->rows,
                                 .attribute = launch->attribute,
                                 .inputs = inputs,
                                 .outputs = signature->outputs,
                                 .attributes = signature->attributes,
                                 .user = kernel->user};
    return launch->pool.failed ? SEC_FAILED : 0;
}

void sec_launch_set(sec_launch *launch, const char *attribute, double value) {
    for (int a = 0; a < launch->call.attributes; a++)
        if (strcmp(launch->attribute[a].name, attribute) == 0) launch->attribute[a].value = value;
}

int sec_launch_prepare(sec_launch *launch) {
    const secant_kernel *kernel = launch->kernel;
    SEC_TRY(launch->device->backend->runtime->enter(launch->device->stream, &launch->call));
    if (kernel->prepare) SEC_TRY(sec_kernel_status(kernel->prepare(&launch->call, &launch->call.state)));
    launch->prepared = true;
    if (kernel->workspace) launch->call.workspace_size = kernel->workspace(&launch->call);
    return 0;
}

int sec_launch_forward(sec_launch *launch) {
    return launch->device->backend->runtime->run(launch->device->stream, launch->kernel->forward, &launch->call);
}

int sec_launch_backward(sec_launch *launch) {
    return launch->device->backend->runtime->run(launch->device->stream, launch->kernel->backward, &launch->call);
}

void sec_launch_close(sec_launch *launch) {
    if (launch->prepared && launch->kernel->destroy) {
        (void)launch->device->backend->runtime->enter(launch->device->stream, &launch->call);
        launch->kernel->destroy(launch->call.state);
    }
    launch->prepared = false;
    sec_pool_free(&launch->pool);
}
