/* What comes before the code of a reference in a plug-in in CUDA. scaffold.c fills in the lengths of the arrays, and
 * translate.c makes the reference's code use the gpu_ names that are defined here. */

/* secant new: begin copy */
#include <math.h>
#include <secant/kernel.h>

/* The type of the tensors' elements. It must match the descriptor's dtype. */
typedef float real;

enum { ARRAY_LENGTHS };

/* An address on the GPU. It converts to any pointer, as void * does in C. */
struct gpu_pointer {
    void *address;

    template <class T> __host__ __device__ operator T *() const {
        return (T *)address;
    }
};

/* A contiguous tensor. */
struct gpu_tensor {
    gpu_pointer data;
    int64_t count; /* of its elements */
    int64_t shape[SECANT_MAX_RANK];
};

/* A secant_call points to arrays in host memory. This holds copies of them, so that the GPU can take it by value. */
struct gpu_call {
    gpu_tensor in[MAX_INPUTS];
    gpu_tensor din[MAX_INPUTS];
    gpu_tensor out[MAX_OUTPUTS];
    gpu_tensor dout[MAX_OUTPUTS];
    double attribute[MAX_ATTRIBUTES]; /* in the order of the signature */
    gpu_pointer workspace;
};

static gpu_tensor to_gpu_tensor(const secant_tensor *tensor) {
    gpu_tensor result = {};
    result.data.address = tensor->data;
    result.count = secant_count(tensor);
    for (int axis = 0; axis < tensor->rank; axis++) result.shape[axis] = tensor->shape[axis];
    return result;
}

static gpu_call to_gpu_call(const secant_call *call) {
    gpu_call result = {};
    for (int k = 0; k < call->inputs; k++) {
        result.in[k] = to_gpu_tensor(&call->in[k]);
        result.din[k] = to_gpu_tensor(&call->din[k]);
    }
    for (int k = 0; k < call->outputs; k++) {
        result.out[k] = to_gpu_tensor(&call->out[k]);
        result.dout[k] = to_gpu_tensor(&call->dout[k]);
    }
    for (int k = 0; k < call->attributes; k++) result.attribute[k] = call->attribute[k].value;
    result.workspace.address = call->workspace;
    return result;
}

template <int (*function)(const gpu_call *)> __global__ void run_on_gpu(gpu_call call) {
    function(&call);
}

/* Enqueues a function on the call's stream. One GPU thread does all the work: a correct start, for you to make fast. */
template <int (*function)(const gpu_call *)> int launch(const secant_call *call) {
    run_on_gpu<function><<<1, 1, 0, (cudaStream_t)call->stream>>>(to_gpu_call(call));
    return cudaGetLastError();
}

/* secant new: end copy */

/* secant new: begin copy if workspace_size is used */
/* Calls a function that reads only shapes and attributes, on the host. */
template <size_t (*function)(const gpu_call *)> size_t on_host(const secant_call *call) {
    const gpu_call converted = to_gpu_call(call);
    return function(&converted);
}

/* secant new: end copy */

/* secant new: begin copy if secant_count is used */
/* Returns the number of elements. */
static __host__ __device__ int64_t gpu_count(const gpu_tensor *tensor) {
    return tensor->count;
}

/* secant new: end copy */

/* secant new: begin copy if quantised is used */
#include <secant/half.h>

/* The type of a and b. For int8, restate the signature in the descriptor, with :i8 in place of :f8e4m3. */
typedef uint8_t quantised;

static __host__ __device__ real dequantise(quantised x) {
    return secant_from_f8e4m3(x);
}

/* secant new: end copy */
