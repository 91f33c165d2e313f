/* Streams, events and all-reduce on the CPU devices. */
#include "device/device.h"

#include "run/common/backends.h"
#include "tests/tap.h"

#include <unistd.h>

enum { DEVICES = 3, COUNT = 1000 };

static int slow_fill(const secant_call *c) {
    usleep(50000);
    *(int *)c->user = 42;
    return 0;
}

static int fail(const secant_call *c) { return (void)c, 7; }

static void test_events(sec_device *a, sec_device *b) {
    const sec_runtime *runtime = a->backend->runtime;
    int source = 0, copy = 0;
    secant_call call = {.user = &source};
    sec_event *event;
    int status = runtime->event_open(a, &event);
    status = status || runtime->run(a->stream, slow_fill, &call) || runtime->record(a->stream, event) ||
             runtime->wait(b->stream, event) || sec_device_fetch(b, &copy, &source, sizeof copy);
    OK(!status && copy == 42, "a stream that waits for an event sees the work before it");
    runtime->event_close(event);
    status = runtime->run(a->stream, fail, &call);
    OK((status || sec_device_finish(a)) && strstr(sec_message(), "7"),
       "a kernel's failure shows when its stream is finished");
}

static void test_all_reduce(sec_device *devices) {
    static float values[DEVICES][COUNT];
    static const float terms[DEVICES] = {1e8F, -1e8F, 1};
    sec_share shares[DEVICES];
    int wrong = 0;
    for (int d = 0; d < DEVICES; d++) {
        for (int i = 0; i < COUNT; i++) values[d][i] = terms[d] * (float)i;
        shares[d] = (sec_share){devices[d].stream, values[d]};
    }
    int status = devices->backend->runtime->all_reduce(shares, DEVICES, SECANT_F32, COUNT);
    for (int d = 0; d < DEVICES; d++) status |= sec_device_finish(&devices[d]);
    for (int d = 0; d < DEVICES; d++)
        for (int i = 0; i < COUNT; i++) wrong += values[d][i] != (float)i;
    OK(!status && !wrong, "all-reduce leaves one sum, added in order, on every device");
}

int main(void) {
    static const char *const names[DEVICES] = {"cpu:0", "cpu:1", "cpu:2"};
    sec_device devices[DEVICES], absent;
    int status = 0;
    for (int d = 0; d < DEVICES; d++) status |= sec_device_open(&devices[d], sec_backends, names[d], 1);
    if (!OK(!status, "three CPU devices open")) return tap_done();
    test_all_reduce(devices);
    test_events(&devices[0], &devices[1]);
    for (int d = 0; d < DEVICES; d++) sec_device_close(&devices[d]);
    OK(sec_device_open(&absent, sec_backends, "tpu:0", 1) && strstr(sec_message(), "tpu:0 is absent"),
       "an absent device is named");
    return tap_done();
}
