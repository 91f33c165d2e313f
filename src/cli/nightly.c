/* secant nightly: runs a suite. */
#include "run/nightly/nightly.h"

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/suite_commands.h"

#include <string.h>

static const sec_option flags[] = {
    {
        .name = "out",
        .value = "DIR",
        .help = "where the reports and the history go",
        .kind = SEC_WORD,
        .offset = offsetof(sec_nightly_settings, out),
    },
    {
        .name = "jobs",
        .value = "N",
        .help = "how many entries run at once; also -j",
        .kind = SEC_WHOLE,
        .offset = offsetof(sec_nightly_settings, jobs),
        .min = 1,
        .max = 1024,
    },
    {
        .name = "seed",
        .value = "N",
        .help = "the seed of an earlier run, in place of a random one",
        .kind = SEC_WHOLE,
        .offset = offsetof(sec_nightly_settings, seed),
        .min = 0,
        .max = 0x1p62,
    },
    {
        .name = "only",
        .value = "GLOB",
        .help = "run only these entries, and those that they come after",
        .kind = SEC_REPEATS,
        .offset = offsetof(sec_nightly_settings, only),
    },
    {
        .name = "label",
        .value = "TEXT",
        .help = "what to call the code under test, in place of its commit",
        .kind = SEC_WORD,
        .offset = offsetof(sec_nightly_settings, label),
    },
    {
        .name = "keep",
        .value = "N",
        .help = "remove the folders of all runs but the latest N; the history stays",
        .kind = SEC_WHOLE,
        .offset = offsetof(sec_nightly_settings, keep),
        .min = 1,
        .max = 1e9,
    },
    {
        .name = "bisect",
        .help = "for git bisect run: keep nothing, and exit with 125 if the entry cannot be judged",
        .kind = SEC_SWITCH,
        .offset = offsetof(sec_nightly_settings, bisect),
    },
    {
        .name = "check",
        .value = "NAME",
        .help = "with --bisect: go by this one of the entry's checks",
        .kind = SEC_WORD,
        .offset = offsetof(sec_nightly_settings, check),
    },
    {0},
};

static void set_defaults(void *settings) {
    sec_nightly_settings *defaults = settings;
    *defaults = (sec_nightly_settings){.jobs = 1, .seed = SEC_RANDOM_SEED};
}

static void withdraw_latest_report(const void *settings) {
    sec_withdraw_latest_report(settings);
}

static int exit_status_for_git(const sec_report *report) {
    const char *judgement = sec_result_text(&report->top, "commit_is");
    if (!judgement || report->error) return SEC_EXIT_SKIP_COMMIT;
    return strcmp(judgement, "good") == 0 ? SEC_EXIT_PASS : SEC_EXIT_FINDING;
}

static int run(sec_invocation *invocation) {
    sec_nightly_settings *settings = invocation->settings;
    if (settings->bisect && (settings->out || settings->only.count != 1))
        return SEC_FAIL("--bisect takes one --only, and no --out");
    if (!settings->bisect && settings->check) return SEC_FAIL("--check is for --bisect");
    if (!settings->bisect && !settings->out) return SEC_FAIL("nightly needs --out DIR");

    settings->validate = sec_validator_for(invocation->commands);
    settings->warn = sec_warn;
    settings->stop_signal = &sec_stop_signal;
    invocation->on_abort = withdraw_latest_report;
    if (settings->bisect) invocation->exit_status_of = exit_status_for_git;
    sec_catch_stop(true);

    const char *suite = invocation->operands.count > 0 ? invocation->operands.item[0] : NULL;
    return sec_run_nightly(settings, suite, &invocation->report);
}

const sec_command sec_nightly_command = {
    .name = "nightly",
    .operands = "[SUITE]",
    .summary = "run a suite of checks, and keep their history",
    .max_operands = 1,
    .flags = {{.rows = flags}},
    .settings_size = sizeof(sec_nightly_settings),
    .defaults = set_defaults,
    .run = run,
};
