/* The command `secant scan`. */
#include "run/inspect/scan.h"

#include "cli/command.h"
#include "cli/progress.h"

#include <limits.h>

#define SETTING(field) offsetof(sec_scan_settings, field)

static const sec_option OPTIONS[] = {
    {.name = "allow-inf",
     .value = "GLOB",
     .help = "infinities are legal in these tensors",
     .kind = SEC_REPEATS,
     .offset = SETTING(allow_inf)},
    {.name = "allow-neginf",
     .value = "GLOB",
     .help = "only -Inf is, as in a mask",
     .kind = SEC_REPEATS,
     .offset = SETTING(allow_neginf)},
    {0},
};

static int run_scan(sec_invocation *invocation) {
    sec_scan_settings *settings = invocation->settings;
    settings->prints_every_result = invocation->format == SEC_AS_TAP;
    settings->read.on_progress = sec_progress_of_reading;

    const int status = sec_run_scan(settings, &invocation->operands, &invocation->report);
    sec_progress_of_reading(NULL, 0);
    return status;
}

const sec_command sec_scan_command = {
    .name = "scan",
    .operands = "FILE...",
    .summary = "find NaN, Inf and damage in files",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .file_operands = INT_MAX,
    .flags = {{.rows = OPTIONS}, {.rows = sec_read_flags, .offset = SETTING(read)}},
    .settings_size = sizeof(sec_scan_settings),
    .run = run_scan,
};
