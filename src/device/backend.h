/* What a back end implements. Work on one stream runs in order; streams are ordered only by events.
 * Functions that enqueue may return before the work is done, and its failure then shows in `finish`. */
#ifndef SEC_DEVICE_BACKEND_H
#define SEC_DEVICE_BACKEND_H

#include <secant/kernel.h>
#include <stdbool.h>

typedef struct sec_device sec_device;

/* Each runtime defines these two for itself. */
typedef struct sec_stream sec_stream;
typedef struct sec_event sec_event;

/* One device's operand of an all-reduce. */
typedef struct {
    sec_stream *stream;
    void *data;
} sec_reduce_operand;

/* Where an allocation lies. */
typedef enum {
    SEC_ON_DEVICE,
    SEC_ON_HOST /* in host memory that copies can reach while the host goes on: pinned memory, for a GPU */
} sec_place;

/* Memory, streams and events, after the model of CUDA's. Back ends may share a runtime. */
typedef struct {
    int (*alloc)(sec_device *device, size_t bytes, sec_place place, void **data); /* aligned to 64 bytes */
    void (*release)(sec_device *device, sec_place place, void *data);

    int (*stream_open)(sec_device *device, sec_stream **stream);
    void (*stream_close)(sec_stream *stream);
    int (*finish)(sec_stream *stream); /* waits for all that was enqueued, and returns the earliest failure */

    int (*event_open)(sec_device *device, sec_event **event);
    void (*event_close)(sec_event *event);

    /* These enqueue. What they point to must stay as it is until the stream has got past them. */
    int (*copy)(sec_stream *stream, void *to, const void *from, size_t bytes); /* host or device on either side */
    int (*clear)(sec_stream *stream, void *data, size_t bytes);
    int (*run)(sec_stream *stream, secant_function function, secant_call *call); /* sets call->stream */
    int (*record)(sec_stream *stream, sec_event *event);
    int (*wait)(sec_stream *stream, sec_event *event); /* for the latest record that was enqueued */

    /* Enqueues a sum over devices, which leaves the same result, added in a fixed order, on every one. */
    int (*all_reduce)(const sec_reduce_operand *operands, int devices, secant_dtype dtype, int64_t count);

    /* Sets call->stream and readies this thread for a kernel's `prepare` or `destroy`. */
    int (*enter)(sec_stream *stream, secant_call *call);
} sec_runtime;

/* A kind of device, such as cpu or cudnn: a runtime and a set of kernels. */
typedef struct sec_backend {
    const char *name;
    const char *kind;   /* the `device` of the plug-ins that it can run */
    secant_dtype dtype; /* the one to use when the user names none */
    const sec_runtime *runtime;

    /* Reads the device's index and its options; sets device->context and device->description. */
    int (*open)(sec_device *device);
    void (*close)(sec_device *device); /* may be NULL */

    /* Returns the kernel at a position among the back end's kernels, or NULL past the last. */
    const secant_kernel *(*kernel)(const sec_device *device, int index);

    /* Returns a kernel's functions of spanwise.h, or NULL if it has none. May be NULL. */
    const struct sec_spanwise_functions *(*spanwise)(const secant_kernel *kernel);

    const struct sec_backend *fallback; /* its kernels can run on this device too, for the ops that this one lacks */
    bool fuses;                         /* its fused kernels are to be preferred to the ops that they are made of */
} sec_backend;

/* An open device, such as cuda:0. */
struct sec_device {
    const sec_backend *backend;
    char name[32];
    int index; /* the number after the colon; -1 when the name has none */
    int threads;
    bool has_bf16_products;  /* its f32 kernels are to round the factors of matrix products to bf16 */
    bool has_short_products; /* its matrix products will cover only short spans of a window */
    char description[192];
    char note[128];   /* what every result from it must say: which GPU, and which arithmetic */
    int architecture; /* of a GPU: its compute capability, as 80 for 8.0 */
    void *context;    /* the back end's own state */

    const struct sec_emulator *emulator; /* of a GPU that is emulated; otherwise NULL */

    sec_stream *stream;   /* for computing */
    sec_stream *transfer; /* for copies and sums that go on beside the computing */
    sec_event *event;     /* for sec_device_order */
};

/* A built-in kernel can return a status of core/status.h, for which it has left a message. To tell it from the codes of
 * a plug-in, it is moved into the range of SEC_OWN_CODE_RANGE codes below SEC_OWN_CODES. */
enum { SEC_OWN_CODES = -424200, SEC_OWN_CODE_RANGE = 100 };

/* Returns the code that a built-in kernel returns for a status. */
static inline int sec_kernel_code(int status) {
    return status ? SEC_OWN_CODES + status : 0;
}

/* Whether a kernel's code is a failure that came from sec_kernel_code. */
static inline bool sec_code_is_ours(int code) {
    return code < SEC_OWN_CODES && code > SEC_OWN_CODES - SEC_OWN_CODE_RANGE;
}

/* Returns the status for the code that a kernel's function returned, and leaves a message if it is a failure. */
int sec_kernel_status(int code);

#endif
