/* The kernel interface: all that a plug-in includes. It links nothing, and compiles as C, C++ and CUDA.
 * secant-kernel(3) is the manual. */
#ifndef SECANT_KERNEL_H
#define SECANT_KERNEL_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SECANT_ABI 1
#define SECANT_MAX_RANK 8

typedef int32_t secant_dtype;

enum {
    /* A kernel has one of these as its dtype. */
    SECANT_F64 = 1,
    SECANT_F32 = 2,
    SECANT_F16 = 3,
    SECANT_BF16 = 4,

    /* A signature may give a tensor any of those, or of these. */
    SECANT_I32 = 5,
    SECANT_I8 = 6,
    SECANT_U8 = 7,
    SECANT_I64 = 8,
    SECANT_BOOL = 9,    /* a byte of 0 or 1 */
    SECANT_F8E4M3 = 10, /* with no infinity, as PyTorch's float8_e4m3fn */
    SECANT_F8E5M2 = 11
};

/* A view of memory. Plug-ins index arrays of tensors, so this layout never changes. */
typedef struct secant_tensor {
    void *data;
    secant_dtype dtype;
    int32_t rank;
    int64_t shape[SECANT_MAX_RANK];
    int64_t stride[SECANT_MAX_RANK]; /* in elements */
} secant_tensor;

/* A named scalar argument, such as eps. Plug-ins index arrays of these too, so this layout never changes. */
typedef struct secant_attribute {
    const char *name;
    double value;
} secant_attribute;

/* Asks a reference that declares SECANT_IMITATES_ROUNDING to err as one correct kernel might. Each size is a relative
 * spacing of numbers, as DBL_EPSILON is. Later releases append fields. */
typedef struct secant_rounding {
    uint64_t seed;     /* each seed stands for another kernel; one with the other lowest bit may err the opposite way */
    double arithmetic; /* the result of each operation errs by up to about this */
    double sums;       /* each sum errs as it would if it were taken term by term at this spacing */
    double storage;    /* values that pass between operations are rounded to this; 0 if they are not */
    double underflow;  /* the absolute spacing of those values near zero */
    double widening;   /* a factor on `arithmetic` and `storage`, which is above 1 in the search for kinks */
    /* Not zero for the one kernel that rounds each value to the nearest number of its type, and flushes what comes near
     * underflow. Its arguments are exact. */
    uint64_t to_nearest;
} secant_rounding;

/* What a function may say of a call that it fails or declines. It is empty before each call. Later releases append
 * fields. */
typedef struct secant_note {
    char text[400];     /* follows the name of the pass in the report, as in "forward raised ValueError" */
    char diagnosis[32]; /* of a failure, such as "overrun"; it is "error" if this is empty or not known */
    char why[400];      /* what supports that diagnosis, if anything does */
} secant_note;

/* What the results hold before a call. An adapter fills the memory that its kernel allocates in the same way. */
enum {
    SECANT_FILL_NAN = 0,   /* with NaN around each tensor */
    SECANT_FILL_ZEROS = 1, /* with finite numbers around each tensor */
    SECANT_FILL_ONES = 2   /* with NaN around each tensor */
};

/* One call of a kernel. Later releases append fields; `size` tells which are there. */
typedef struct secant_call {
    uint64_t size;
    const secant_tensor *in;   /* in signature order */
    const secant_tensor *out;  /* backward finds them as forward left them */
    const secant_tensor *dout; /* dout[k] goes with out[k]; no data where out[k] has no gradient */
    const secant_tensor *din;  /* din[k] goes with in[k]; no data where in[k] has no gradient */
    const secant_tensor *rows; /* for a sparse input: the row of in[k] that each row of din[k] adds to, or -1 */
    const secant_attribute *attribute;
    int32_t inputs;     /* the length of in, din and rows */
    int32_t outputs;    /* the length of out and dout */
    int32_t attributes; /* the length of attribute */
    void *stream;       /* on a GPU, enqueue here and do not wait */
    void *workspace;    /* undefined before forward, and kept for the one backward that may follow it */
    uint64_t workspace_size;
    void *state; /* from prepare */
    void *user;  /* from the descriptor */
    /* Not zero if the checker will look for stray writes after this call. An adapter that runs a kernel on copies of
     * the tensors need only copy the inputs back then. A kernel's results must not depend on it. */
    uint32_t checks_writes;
    const secant_rounding *rounding; /* for a reference that imitates rounding; NULL when it is to be exact */
    const secant_attribute *dim;     /* the name and the size of each dimension of the signature */
    int32_t dims;                    /* the length of dim */
    secant_note *note;               /* NULL outside a check */
    uint32_t fill;                   /* one of SECANT_FILL_* */
} secant_call;

/* A kernel returns 0, or one of these. Anything else is a failure. */
enum {
    SECANT_UNSUPPORTED = -4242, /* the kernel does not serve this case */
    SECANT_STOP = -4243         /* ends the whole check with an error, as on an interrupt */
};

/* Each flag changes the contract, and is then tested. */
enum {
    SECANT_ACCUMULATES = 1 << 0,       /* backward adds to din */
    SECANT_STRIDED = 1 << 1,           /* any strides, 0 on dout too */
    SECANT_UNALIGNED = 1 << 2,         /* data is aligned to its element only */
    SECANT_PROPAGATES_NAN = 1 << 3,    /* a NaN input reaches the outputs that depend on it */
    SECANT_NONDETERMINISTIC = 1 << 4,  /* rounding may differ from run to run */
    SECANT_TF32 = 1 << 5,              /* products may keep only 11 bits of each factor: .precision = "tf32" */
    SECANT_IMITATES_ROUNDING = 1 << 6, /* the reference obeys call->rounding, or declines it as unsupported */
    SECANT_VIEWS = 1 << 7,             /* arguments may be transposed all at once, and inputs may have strides of 0 */
    SECANT_DECLINES = 1 << 8,          /* it has unstated limits, so the sweep looks for sizes that it serves */
    SECANT_SURROGATE_GRADIENT = 1 << 9 /* reference_backward defines the gradient, true derivative or not */
};

typedef int (*secant_function)(const secant_call *call);

/* The descriptor of a kernel. Later releases append fields, whose zero value keeps today's meaning. */
typedef struct secant_kernel {
    const char *name;
    const char *signature; /* "x[n,d], w[d] -> y[n,d]" */
    const char *op;        /* a built-in op, which brings its signature and its reference */
    secant_dtype dtype;
    secant_function forward;
    secant_function backward;  /* none for an op with no gradient */
    secant_function reference; /* the author's forward in float64, on contiguous host tensors */
    uint32_t flags;
    const char *device;     /* "cpu" when not set */
    const char *attributes; /* "eps=1e-6, causal=0|1, lr=*"; one that is not named keeps its default */
    const char *limits;     /* "d%8, n>=2, k<=d, h%g, d=64|128" */
    /* workspace and prepare are called once for a shape. They see shapes and attributes, but no data. */
    size_t (*workspace)(const secant_call *call);
    int (*prepare)(const secant_call *call, void **state);
    void (*destroy)(void *state);
    void *user;
    /* The narrowest arithmetic inside, "tf32", "f16", "bf16" or "f8e4m3", or a relative accuracy such as "1e-6". */
    const char *precision;
    secant_function reference_f32;      /* the reference again in float, as SECANT_REFERENCE defines it */
    secant_function reference_backward; /* the reference's backward in float64, which follows its forward */
    const char *mutates; /* what it overwrites by design: "x, 2, grad", where grad is every upstream gradient */
    const char *aliases; /* results that may share the buffer of an argument: "y=x, grad/x=grad/y" */
} secant_kernel;

/* What a plug-in exports, under the name secant_plugin. */
typedef struct secant_plugin_info {
    uint32_t abi;
    uint32_t kernel_size;
    uint64_t count;
    const secant_kernel *kernels;
} secant_plugin_info;

#ifdef __CUDACC__
#define SECANT_INLINE static inline __host__ __device__
#else
#define SECANT_INLINE static inline
#endif

/* Returns the number of elements. */
SECANT_INLINE int64_t secant_count(const secant_tensor *tensor) {
    int64_t count = 1;
    for (int32_t axis = 0; axis < tensor->rank; axis++) count *= tensor->shape[axis];
    return count;
}

/* Returns the value of an attribute, or 0 if the signature has none of that name. */
static inline double secant_attr(const secant_call *call, const char *name) {
    for (int32_t k = 0; k < call->attributes; k++)
        if (strcmp(call->attribute[k].name, name) == 0) return call->attribute[k].value;
    return 0;
}

/* Defines a reference twice from one body, in which the type `real` is double for the function `name` and float for
 * `name`_f32. The second shows the checker how the formula rounds. In C, <tgmath.h> makes exp and its like follow
 * `real`. */
#define SECANT_REFERENCE(name, ...)                                                                                    \
    static int name(const secant_call *call) {                                                                         \
        typedef double real;                                                                                           \
        __VA_ARGS__                                                                                                    \
    }                                                                                                                  \
    static int name##_f32(const secant_call *call) {                                                                   \
        typedef float real;                                                                                            \
        __VA_ARGS__                                                                                                    \
    }

#ifdef __cplusplus
#define SECANT_EXPORT_ extern "C" __attribute__((visibility("default")))
#define SECANT_DEFINE_ extern "C"
#else
#define SECANT_EXPORT_ extern __attribute__((visibility("default")))
#define SECANT_DEFINE_
#endif

/* A CUDA plug-in has a runtime of its own, so only it can tell whether a launch failed. */
#ifdef __CUDACC__
#define SECANT_CUDA_ERROR_                                                                                             \
    SECANT_EXPORT_ const char *secant_cuda_error(void) {                                                               \
        const cudaError_t error = cudaGetLastError();                                                                  \
        return error == cudaSuccess ? NULL : cudaGetErrorString(error);                                                \
    }
#else
#define SECANT_CUDA_ERROR_
#endif

/* Exports any number of descriptors as the plug-in's kernels. The pragmas are for g++ -Wextra, which wants every field
 * named. */
/* clang-format off */
#define SECANT_KERNELS(...)                                                                                            \
    _Pragma("GCC diagnostic push")                                                                                     \
    _Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"")                                                 \
    static const secant_kernel secant_kernels_[] = {__VA_ARGS__};                                                      \
    _Pragma("GCC diagnostic pop")                                                                                      \
    SECANT_CUDA_ERROR_                                                                                                 \
    SECANT_EXPORT_ const secant_plugin_info secant_plugin;                                                             \
    SECANT_DEFINE_ const secant_plugin_info secant_plugin = {                                                          \
        SECANT_ABI, sizeof(secant_kernel), sizeof secant_kernels_ / sizeof secant_kernels_[0], secant_kernels_};
/* clang-format on */

#endif
