/* Streams, events and all-reduce on the CPU devices. */
#include "device/device.h"

#include "run/common/backends.h"
#include "tests/tap.h"

#include <unistd.h>

enum { DEVICES = 3, WRITTEN_VALUE = 42 };

/* A kernel that writes to `user` so late that a stream which does not wait for it misses the value. */
static int write_slowly(const secant_call *call) {
    usleep(50000);
    *(int *)call->user = WRITTEN_VALUE;
    return 0;
}

static int fail_with_code_7(const secant_call *call) {
    (void)call;
    return 7;
}

/* Has `writer` set a value, and `reader` copy it once `event` says that it is set. */
static int write_then_read(sec_device *writer, sec_device *reader, sec_event *event, int *copy) {
    static int value;
    static secant_call call = {.user = &value};

    const sec_runtime *runtime = writer->backend->runtime;
    SEC_TRY(runtime->run(writer->stream, write_slowly, &call));
    SEC_TRY(runtime->record(writer->stream, event));
    SEC_TRY(runtime->wait(reader->stream, event));
    return sec_device_fetch(reader, copy, &value, sizeof value);
}

static void test_events(sec_device *writer, sec_device *reader) {
    const sec_runtime *runtime = writer->backend->runtime;
    sec_event *event;
    int copy = 0;

    int status = runtime->event_open(writer, &event);
    if (status == 0) status = write_then_read(writer, reader, event, &copy);
    OK(status == 0 && copy == WRITTEN_VALUE, "a stream that waits for an event sees the work before it");
    runtime->event_close(event);
}

static void test_a_failing_kernel(sec_device *device) {
    secant_call call = {0};
    int status = device->backend->runtime->run(device->stream, fail_with_code_7, &call);
    if (status == 0) status = sec_device_finish(device);
    OK(status != 0 && strstr(sec_message(), "7"), "a kernel's failure shows when its stream is finished");
}

static void test_all_reduce(sec_device *devices) {
    enum { COUNT = 1000 };

    /* In f32, these add up to 1 only if the small one comes last. */
    static const float factors[DEVICES] = {1e8F, -1e8F, 1};
    static float values[DEVICES][COUNT];

    sec_reduce_operand operands[DEVICES];
    for (int d = 0; d < DEVICES; d++) {
        for (int i = 0; i < COUNT; i++) values[d][i] = factors[d] * (float)i;
        operands[d] = (sec_reduce_operand){.stream = devices[d].stream, .data = values[d]};
    }

    int status = devices[0].backend->runtime->all_reduce(operands, DEVICES, SECANT_F32, COUNT);
    for (int d = 0; d < DEVICES; d++) status |= sec_device_finish(&devices[d]);

    int wrong = 0;
    for (int d = 0; d < DEVICES; d++)
        for (int i = 0; i < COUNT; i++)
            if (values[d][i] != (float)i) wrong++;
    OK(status == 0 && wrong == 0, "all-reduce leaves one sum, added in order, on every device");
}

static void test_an_absent_device(void) {
    sec_device device;
    const int status = sec_device_open(&device, sec_backends, "tpu:0", 1);
    OK(status != 0 && strstr(sec_message(), "tpu:0 is absent"), "an absent device is named");
}

int main(void) {
    static const char *const names[DEVICES] = {"cpu:0", "cpu:1", "cpu:2"};
    sec_device devices[DEVICES];

    int status = 0;
    for (int d = 0; d < DEVICES; d++) status |= sec_device_open(&devices[d], sec_backends, names[d], 1);
    if (!OK(status == 0, "three CPU devices open")) return tap_done();

    test_all_reduce(devices);
    test_events(&devices[0], &devices[1]);
    test_a_failing_kernel(&devices[0]);
    for (int d = 0; d < DEVICES; d++) sec_device_close(&devices[d]);

    test_an_absent_device();
    return tap_done();
}
