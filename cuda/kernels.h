/* How a file of kernels describes them. A new file is one line here and one in module.cu. */
#ifndef SEC_CUDA_KERNELS_H
#define SEC_CUDA_KERNELS_H

#include "cuda/gpu.h"

namespace gpu {

using kernel_list = std::vector<secant_kernel>;

/* Each appends its kernels, in every dtype. */
void list_rows(kernel_list &list);
void list_losses(kernel_list &list);
void list_dense(kernel_list &list);
void list_updates(kernel_list &list);
void list_lstms(kernel_list &list);
void list_cudnn(kernel_list &list);

/* Loads cuDNN, and says which version it is. */
std::string open_cudnn(context &gpu);

template <void (*function)(const secant_call *)> int entry(const secant_call *c) {
    return sec_kernel_code(guarded([&] { function(c); }));
}

/* The kernel's state is an S, made from the call. */
template <class S> void keep_state(secant_kernel &kernel) {
    kernel.prepare = [](const secant_call *c, void **state) {
        return sec_kernel_code(guarded([&] { *state = new S(c); }));
    };
    kernel.destroy = [](void *state) { delete static_cast<S *>(state); };
}

template <class real> constexpr secant_dtype dtype_of = sizeof(real) == 4 ? SECANT_F32 : SECANT_F64;

/* SECANT_TF32 in the flags marks a kernel with products; it stays only where TF32 was asked for. */
inline secant_kernel &add(kernel_list &list, const char *op, secant_dtype dtype, secant_function forward,
                          secant_function backward = nullptr) {
    secant_kernel kernel = {};
    kernel.name = kernel.op = op;
    kernel.dtype = dtype;
    kernel.forward = forward;
    kernel.backward = backward;
    kernel.device = "cuda";
    kernel.attributes = "*";
    return list.emplace_back(kernel);
}

template <class T> T *data(const secant_tensor &tensor) { return static_cast<T *>(tensor.data); }

/* The ops of 1 to MOST_LAYERS layers, after the one with lengths. Layer l has the inputs from 1 + 5 l on, h0, c0,
 * weight_ih, weight_hh and bias, and the outputs from 1 + 2 l on, hn and cn. */
constexpr const char *LSTM_OPS[] = {"lstm_lengths", "lstm", "lstm_stack2", "lstm_stack3", "lstm_stack4"};
enum { H0, C0, WEIGHT_IH, WEIGHT_HH, BIAS };

struct lstm_shape {
    int64_t T, B, I, H;
    int layers;
    bool reverse, has_lengths;
    explicit lstm_shape(const secant_call *c)
        : T(c->in[0].shape[0]), B(c->in[0].shape[1]), I(c->in[0].shape[2]), H(c->in[1].shape[1]),
          layers(c->outputs / 2), reverse(secant_attr(c, "reverse") != 0), has_lengths(c->inputs == 7) {}
    int64_t width(int l) const { return l ? H : I; }
};

inline int input_at(int l, int which) { return 1 + 5 * l + which; }
inline int output_at(int l, int which) { return 1 + 2 * l + which; }

} // namespace gpu

#endif
