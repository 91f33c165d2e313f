#include "run/check/quarantine.h"

#include "core/dtype.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_FAILED = 1 };

static secant_kernel original;

typedef enum { SEND, RECEIVE } direction;

static void transfer_bytes(FILE *stream, direction way, void *data, size_t bytes) {
    if (!data || bytes == 0) return;

    const size_t done = way == SEND ? fwrite(data, 1, bytes, stream) : fread(data, 1, bytes, stream);
    (void)done; /* a short transfer shows in the child's exit status */
}

/* Transfers the bytes from a tensor's first element to its last. */
static void transfer_tensor(FILE *stream, direction way, const secant_tensor *tensor) {
    if (!tensor->data) return;

    int64_t span = 1;
    for (int axis = 0; axis < tensor->rank; axis++) span += (tensor->shape[axis] - 1) * tensor->stride[axis];
    transfer_bytes(stream, way, tensor->data, (size_t)span * (size_t)sec_dtype(tensor->dtype)->size);
}

static void transfer_results(FILE *stream, direction way, const secant_call *call) {
    for (int o = 0; o < call->outputs; o++) transfer_tensor(stream, way, &call->out[o]);
    for (int i = 0; i < call->inputs; i++) {
        transfer_tensor(stream, way, &call->din[i]);
        transfer_tensor(stream, way, &call->rows[i]);
    }
    transfer_bytes(stream, way, call->workspace, call->workspace_size);
}

/* The stream is opened first, and has no buffer, so that the child needs no heap after the call. */
static _Noreturn void run_as_child(secant_function pass, const secant_call *call, int descriptor) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    FILE *stream = fdopen(descriptor, "w");
    if (!stream) _exit(CHILD_FAILED);
    setvbuf(stream, NULL, _IONBF, 0);

    const int code = pass(call);
    transfer_results(stream, SEND, call);
    _exit(code != 0 || ferror(stream) ? CHILD_FAILED : 0);
}

static int call_in_child(secant_function pass, const secant_call *call) {
    int ends[2];
    if (pipe(ends) != 0) return CHILD_FAILED;

    const pid_t child = fork();
    if (child == 0) run_as_child(pass, call, ends[1]);
    close(ends[1]);

    FILE *results = fdopen(ends[0], "r");
    if (results) {
        transfer_results(results, RECEIVE, call);
        fclose(results);
    } else {
        close(ends[0]);
    }

    int wait_status = CHILD_FAILED;
    if (child > 0) waitpid(child, &wait_status, 0);
    return results && wait_status == 0 ? 0 : CHILD_FAILED;
}

static int forward(const secant_call *call) {
    return call_in_child(original.forward, call);
}

static int backward(const secant_call *call) {
    return call_in_child(original.backward, call);
}

void sec_quarantine(secant_kernel *kernel) {
    original = *kernel;
    kernel->forward = forward;
    if (kernel->backward) kernel->backward = backward;
}
