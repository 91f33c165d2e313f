/* How a file of GPU kernels describes them to Secant. Such a file has one function that appends its kernels to a
 * list, and module.cu calls that. */
#ifndef SEC_CUDA_KERNEL_LIST_H
#define SEC_CUDA_KERNEL_LIST_H

#include "cuda/context.h"
#include "cuda/host_link.h"

namespace gpu {

using kernel_list = std::vector<secant_kernel>;

template <class real> constexpr secant_dtype dtype_of = sizeof(real) == sizeof(float) ? SECANT_F32 : SECANT_F64;

template <class element> element *data_of(const secant_tensor &tensor) {
    return static_cast<element *>(tensor.data);
}

/* A forward or backward pass. It enqueues its work on the call's stream, and throws if that fails. */
using pass_function = void (*)(const secant_call *call);

/* The secant_function for a pass. */
template <pass_function pass> int entry_point(const secant_call *call) {
    return sec_kernel_code(status_of([&] { pass(call); }));
}

/* Appends the kernel of an op that has no gradient, and returns it for further fields to be set. A kernel with matrix
 * products then gets the flag SECANT_TF32, which module.cu removes unless TF32 was asked for. */
template <pass_function forward> secant_kernel &add_kernel(kernel_list &list, const char *op, secant_dtype dtype) {
    secant_kernel kernel = {};
    kernel.name = op;
    kernel.op = op;
    kernel.dtype = dtype;
    kernel.forward = entry_point<forward>;
    kernel.device = "cuda";
    kernel.attributes = "*";
    return list.emplace_back(kernel);
}

/* Appends the kernel of an op that has a gradient, and returns it for further fields to be set. */
template <pass_function forward, pass_function backward>
secant_kernel &add_kernel(kernel_list &list, const char *op, secant_dtype dtype) {
    secant_kernel &kernel = add_kernel<forward>(list, op, dtype);
    kernel.backward = entry_point<backward>;
    return kernel;
}

/* Gives a kernel a state for each shape: a `state_type`, constructed from the call, which it finds in call->state. */
template <class state_type> void attach_state(secant_kernel &kernel) {
    kernel.prepare = [](const secant_call *call, void **state) {
        return sec_kernel_code(status_of([&] { *state = new state_type(call); }));
    };
    kernel.destroy = [](void *state) { delete static_cast<state_type *>(state); };
}

} // namespace gpu

#endif
