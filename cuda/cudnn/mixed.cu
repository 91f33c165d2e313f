/* Runs a bf16 kernel on f32 tensors, through rounded copies in the workspace. */
#include "cuda/cudnn/mixed.h"

#include "cuda/launch.h"
#include "cuda/memory.h"

#include <algorithm>
#include <cuda_bf16.h>

namespace gpu {
namespace {

using tensor_list = std::vector<secant_tensor>;

/* Returns the kernel that does the work. All of cuDNN's ops in one dtype have the same functions. */
const secant_kernel &bf16_kernel_of(const secant_call *call) {
    const kernel_list &kernels = context_of(call).cudnn_kernels;
    return *std::find_if(kernels.begin(), kernels.end(),
                         [](const secant_kernel &kernel) { return kernel.dtype == SECANT_BF16; });
}

/* A call's twin, whose tensors of floats are in bf16. */
struct narrow_call {
    tensor_list in;
    tensor_list out;
    tensor_list dout;
    tensor_list din;
    secant_call call;
    size_t copy_bytes; /* of the workspace; the bf16 kernel has the rest */

    explicit narrow_call(const secant_call *wide) : call(*wide) {
        workspace_layout layout(wide);
        in = copies_of(wide->in, wide->inputs, layout);
        out = copies_of(wide->out, wide->outputs, layout);
        dout = copies_of(wide->dout, wide->outputs, layout);
        din = copies_of(wide->din, wide->inputs, layout);
        copy_bytes = layout.bytes();

        call.in = in.data();
        call.out = out.data();
        call.dout = dout.data();
        call.din = din.data();
        call.workspace = layout.take<char>(0);
    }

    static tensor_list copies_of(const secant_tensor *tensors, int count, workspace_layout &layout) {
        tensor_list copies(tensors, tensors + count);
        for (secant_tensor &copy : copies) {
            if (copy.dtype != SECANT_F32) continue;
            copy.dtype = SECANT_BF16;
            copy.data = layout.take<__nv_bfloat16>(secant_count(&copy));
        }
        return copies;
    }
};

template <class to_type, class from_type>
void convert(cudaStream_t stream, const secant_tensor &to, const secant_tensor &from) {
    if (to.dtype == from.dtype || !to.data || !from.data) return;

    to_type *target = data_of<to_type>(to);
    const from_type *source = data_of<from_type>(from);
    for_each_index(stream, secant_count(&to), [=] __device__(int64_t i) { target[i] = to_type(source[i]); });
}

/* Runs a pass of the bf16 kernel, between the rounding of its arguments and the widening of its results. */
int run_pass(secant_function pass, const narrow_call &narrow, const tensor_list &arguments,
             const secant_tensor *wide_arguments, const tensor_list &results, const secant_tensor *wide_results) {
    cudaStream_t stream = stream_of(&narrow.call);
    for (size_t k = 0; k < arguments.size(); k++)
        convert<__nv_bfloat16, float>(stream, arguments[k], wide_arguments[k]);

    const int code = pass(&narrow.call);
    for (size_t k = 0; k < results.size() && code == 0; k++)
        convert<float, __nv_bfloat16>(stream, wide_results[k], results[k]);
    return code;
}

/* Returns the code that `work` gives, or that of its exception. */
template <class function> int code_of(const secant_call *call, const function &work) {
    int code = 0;
    const int status = status_of([&] { code = work(narrow_call(call), bf16_kernel_of(call)); });
    return status ? sec_kernel_code(status) : code;
}

int forward(const secant_call *call) {
    return code_of(call, [&](const narrow_call &narrow, const secant_kernel &kernel) {
        return run_pass(kernel.forward, narrow, narrow.in, call->in, narrow.out, call->out);
    });
}

int backward(const secant_call *call) {
    return code_of(call, [&](const narrow_call &narrow, const secant_kernel &kernel) {
        return run_pass(kernel.backward, narrow, narrow.dout, call->dout, narrow.din, call->din);
    });
}

int prepare(const secant_call *call, void **state) {
    return code_of(call, [&](const narrow_call &narrow, const secant_kernel &kernel) {
        return kernel.prepare(&narrow.call, state);
    });
}

size_t workspace_bytes(const secant_call *call) {
    const narrow_call narrow(call);
    return narrow.copy_bytes + bf16_kernel_of(call).workspace(&narrow.call);
}

} // namespace

void replace_f32_by_bf16(kernel_list &cudnn_kernels) {
    for (secant_kernel &kernel : cudnn_kernels) {
        if (kernel.dtype != SECANT_F32) continue;

        kernel.forward = forward;
        kernel.backward = backward;
        kernel.prepare = prepare;
        kernel.workspace = workspace_bytes;
    }
}

} // namespace gpu
