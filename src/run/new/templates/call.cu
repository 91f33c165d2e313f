#include <math.h>
#include <secant/kernel.h>

typedef float real;

/* A call's arrays lie in host memory, so a kernel gets a copy of them by value. */
struct gpu_pointer {
    void *address;
    template <class T> __host__ __device__ operator T *() const { return (T *)address; }
};

struct gpu_tensor {
    gpu_pointer data;
    int64_t shape[3], count;
};

struct gpu_call {
    gpu_tensor in[7], out[3], din[7], dout[3];
    int inputs;
    gpu_pointer workspace;
    double attribute[5]; /* in the order of the signature */
};

inline __host__ __device__ int64_t count_of(const gpu_tensor *tensor) { return tensor->count; }

static gpu_tensor copy_of(const secant_tensor *t) {
    return {{t->data}, {t->shape[0], t->shape[1], t->shape[2]}, secant_count(t)};
}

static gpu_call copy_of(const secant_call *c) {
    gpu_call call = {};
    for (int k = 0; k < c->inputs; k++) call.in[k] = copy_of(&c->in[k]), call.din[k] = copy_of(&c->din[k]);
    for (int k = 0; k < c->outputs; k++) call.out[k] = copy_of(&c->out[k]), call.dout[k] = copy_of(&c->dout[k]);
    for (int a = 0; a < c->attributes; a++) call.attribute[a] = c->attribute[a].value;
    call.inputs = c->inputs;
    call.workspace.address = c->workspace;
    return call;
}

template <int (*function)(const gpu_call *)> __global__ void kernel(gpu_call call) { function(&call); }

/* One thread does all the work: a start that is right, for you to make fast. */
template <int (*function)(const gpu_call *)> int launch(const secant_call *c) {
    kernel<function><<<1, 1, 0, (cudaStream_t)c->stream>>>(copy_of(c));
    return cudaGetLastError();
}

template <size_t (*function)(const gpu_call *)> size_t ask(const secant_call *c) {
    const gpu_call call = copy_of(c);
    return function(&call);
}
