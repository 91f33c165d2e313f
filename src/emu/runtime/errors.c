#include "emu/runtime/errors.h"

#include "core/text.h"
#include "emu/machine/fault.h"
#include "emu/runtime/host_line.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    emu_error error;
    const char *name;
    const char *meaning;
} errors[] = {
    {EMU_SUCCESS, "cudaSuccess", "no error"},
    {EMU_INVALID_VALUE, "cudaErrorInvalidValue", "invalid argument"},
    {EMU_OUT_OF_MEMORY, "cudaErrorMemoryAllocation", "out of memory"},
    {EMU_INVALID_CONFIGURATION, "cudaErrorInvalidConfiguration", "invalid configuration argument"},
    {EMU_INVALID_SYMBOL, "cudaErrorInvalidSymbol", "invalid device symbol"},
    {EMU_INVALID_DEVICE_FUNCTION, "cudaErrorInvalidDeviceFunction", "invalid device function"},
    {EMU_NO_DEVICE, "cudaErrorNoDevice", "no CUDA-capable device is detected"},
    {EMU_INVALID_DEVICE, "cudaErrorInvalidDevice", "invalid device ordinal"},
    {EMU_INVALID_HANDLE, "cudaErrorInvalidResourceHandle", "invalid resource handle"},
    {EMU_ILLEGAL_STATE, "cudaErrorIllegalState", "the call is not valid in this state"},
    {EMU_NOT_READY, "cudaErrorNotReady", "device not ready"},
    {EMU_OUT_OF_RESOURCES, "cudaErrorLaunchOutOfResources", "too many resources requested for launch"},
    {EMU_LAUNCH_FAILURE, "cudaErrorLaunchFailure", "launch failure"},
    {EMU_COOPERATIVE_LAUNCH_TOO_LARGE, "cudaErrorCooperativeLaunchTooLarge", "too many blocks in cooperative launch"},
    {EMU_NOT_SUPPORTED, "cudaErrorNotSupported", "operation not supported"},
    {EMU_CAPTURE_UNSUPPORTED, "cudaErrorStreamCaptureUnsupported", "the call is not allowed during a capture"},
    {EMU_CAPTURE_UNJOINED, "cudaErrorStreamCaptureUnjoined", "the capture has work that is not joined"},
    {EMU_CAPTURE_ISOLATION, "cudaErrorStreamCaptureIsolation", "a dependency crosses the edge of a capture"},
};

static sec_emulator_watcher current_watcher;
static emu_error sticky_error;
static emu_error last_error;

/* The latest error that has a report, and the text that cudaGetErrorString gives for it. */
static emu_error explained_error;
static char explanation[3 * SEC_EMULATOR_TEXT_SIZE];

emu_error emu_sticky_error(void) {
    return sticky_error;
}

const sec_emulator_watcher *emu_watcher(void) {
    return &current_watcher;
}

void emu_set_watcher(const sec_emulator_watcher *watcher) {
    current_watcher = watcher ? *watcher : (sec_emulator_watcher){0};
    sticky_error = EMU_SUCCESS;
    last_error = EMU_SUCCESS;
    explained_error = EMU_SUCCESS;
}

static int row_of(emu_error error) {
    for (int row = 0; row < SEC_COUNT(errors); row++)
        if (errors[row].error == error) return row;
    return -1;
}

static void publish(emu_error error, const sec_emulator_report *report) {
    explained_error = error;
    SEC_PRINT(explanation, "%s (%s%s%s)", errors[row_of(error)].meaning, report->what, *report->why ? "; " : "",
              report->why);
    if (current_watcher.on_report) current_watcher.on_report(current_watcher.context, report);
}

static void describe_call(sec_emulator_report *report, const void *return_address, const char *what,
                          va_list arguments) {
    const size_t used = strlen(report->what);
    vsnprintf(report->what + used, sizeof report->what - used, what, arguments);

    const emu_site site = emu_host_site(return_address);
    if (*site.file) SEC_APPEND(report->what, ", at %s", emu_line_phrase(site).text);
    emu_report_source(report, 0, site);
}

emu_error emu_note_error(emu_error error) {
    last_error = error;
    return error;
}

emu_error emu_refuse_at(const void *return_address, emu_error error, const char *what, ...) {
    if (sticky_error) return sticky_error;

    sec_emulator_report report;
    emu_start_report(&report, SEC_EMULATOR_REFUSED, "error");
    va_list arguments;
    va_start(arguments, what);
    describe_call(&report, return_address, what, arguments);
    va_end(arguments);

    SEC_PRINT(report.why, "the call fails with %s", errors[row_of(error)].name);
    publish(error, &report);
    return emu_note_error(error);
}

emu_error emu_fail(const sec_emulator_report *report) {
    if (sticky_error) return sticky_error;

    sticky_error = report->outcome == SEC_EMULATOR_GAVE_UP ? EMU_NOT_SUPPORTED : EMU_LAUNCH_FAILURE;
    publish(sticky_error, report);
    return sticky_error;
}

emu_error emu_fail_at_call(const char *diagnosis, const char *why, const char *what, ...) {
    if (sticky_error) return sticky_error;

    sec_emulator_report report;
    emu_start_report(&report, SEC_EMULATOR_FOUND, diagnosis);
    va_list arguments;
    va_start(arguments, what);
    describe_call(&report, NULL, what, arguments);
    va_end(arguments);

    SEC_PRINT(report.why, "%s", why);
    return emu_fail(&report);
}

emu_error emu_give_up(const void *return_address, const char *what, ...) {
    if (sticky_error) return sticky_error;

    sec_emulator_report report;
    emu_start_report(&report, SEC_EMULATOR_GAVE_UP, "");
    va_list arguments;
    va_start(arguments, what);
    describe_call(&report, return_address, what, arguments);
    va_end(arguments);
    return emu_fail(&report);
}

EMU_EXPORT emu_error cudaPeekAtLastError(void) {
    return sticky_error ? sticky_error : last_error;
}

emu_error cudaGetLastError(void) {
    const emu_error error = cudaPeekAtLastError();
    last_error = EMU_SUCCESS;
    return error;
}

const char *cudaGetErrorString(emu_error error) {
    if (error && error == explained_error) return explanation;
    return row_of(error) < 0 ? "unrecognized error code" : errors[row_of(error)].meaning;
}

EMU_EXPORT const char *cudaGetErrorName(emu_error error) {
    return row_of(error) < 0 ? "unrecognized error code" : errors[row_of(error)].name;
}
