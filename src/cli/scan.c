#include "cli/command.h"
#include "run/inspect/inspect.h"

#include <limits.h>

#define AT(field) .offset = offsetof(sec_scan_settings, field)

static const sec_option flags[] = {
    {"allow-inf", "GLOB", "infinities are legal in these tensors", SEC_REPEATS, AT(allow_inf)},
    {"allow-neginf", "GLOB", "only -Inf is, as in a mask", SEC_REPEATS, AT(allow_neginf)},
    {0}};

static int run(sec_invocation *call) { return sec_run_scan(call->settings, &call->operands, &call->report); }

const sec_command sec_scan_command = {"scan",
                                      "FILE...",
                                      "find NaN, Inf and damage in files",
                                      1,
                                      INT_MAX,
                                      false,
                                      {{flags, 0}, {sec_read_flags, offsetof(sec_scan_settings, read)}},
                                      sizeof(sec_scan_settings),
                                      NULL,
                                      run};
