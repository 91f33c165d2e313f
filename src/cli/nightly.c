/* secant nightly: runs a suite. The commands in a suite are validated here, since only this folder knows their
 * flags. */
#include "run/nightly/nightly.h"

#include "cli/command.h"
#include "cli/flags.h"
#include "cli/signals.h"
#include "cli/training_flags.h"
#include "core/text.h"
#include "ops/op.h"
#include "run/common/backends.h"
#include "run/train/compare.h"
#include "run/train/train.h"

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
    {0},
};

/* The commands that an entry may name. It is static because a sec_command_validator is given only the words. */
static const sec_command *const *known_commands;

static void set_defaults(void *settings) {
    sec_nightly_settings *defaults = settings;
    *defaults = (sec_nightly_settings){.jobs = 1, .seed = SEC_RANDOM_SEED};
}

/* Fails if a name in a list such as "cpu,cuda:0" could not be a device on any machine. `list` may be NULL. */
static int validate_device_list(const char *list) {
    if (!list) return 0;

    while (*list) {
        char name[64];
        SEC_PRINT(name, "%.*s", (int)strcspn(list, ", "), list);
        sec_device unopened;
        SEC_TRY(sec_device_parse_name(&unopened, sec_backends, name));

        list += strcspn(list, ",");
        list += strspn(list, ", ");
    }
    return 0;
}

static int validate_device_operands(const sec_words *operands) {
    for (int k = 0; k < operands->count; k++) SEC_TRY(validate_device_list(operands->item[k]));
    return 0;
}

/* A configuration that comes from a checkpoint is not validated, since an earlier entry may have yet to write it. */
static int validate_config(sec_training_flags *training) {
    if (training->resume) return 0;

    sec_config_apply_defaults(&training->config, training->given);
    return sec_config_check(&training->config);
}

static int validate_train(const sec_invocation *invocation) {
    sec_train_settings *settings = invocation->settings;
    sec_complete_training_flags(&settings->training, invocation);
    return validate_config(&settings->training);
}

static int validate_compare(const sec_invocation *invocation) {
    sec_compare_settings *settings = invocation->settings;
    sec_complete_training_flags(&settings->training, invocation);
    SEC_TRY(sec_compare_check_flags(&settings->training));
    SEC_TRY(validate_config(&settings->training));
    return validate_device_operands(&invocation->operands);
}

/* An operand of `check` that does not look like a path must be a built-in op. */
static int validate_check(const sec_invocation *invocation) {
    for (int k = 0; k < invocation->operands.count; k++) {
        const char *operand = invocation->operands.item[k];
        if (!strpbrk(operand, "./") && !sec_op_named(operand, SECANT_F64)) return sec_no_such_op(operand);
    }
    return 0;
}

/* Parses a command into `invocation`, and finds the mistakes that show without opening a file or a device. */
static int parse_and_validate(const sec_words *words, sec_invocation *invocation) {
    const sec_command *command;
    SEC_TRY(sec_find_command(known_commands, words->item[0], &command));
    if (command == &sec_nightly_command) return SEC_FAIL("a suite cannot run nightly");

    SEC_TRY(sec_parse_flags(command, words->count - 1, (char *const *)words->item + 1, invocation));
    if (invocation->help || sec_flag_value(words, "--list")) return SEC_FAIL("--help and --list check nothing");

    if (command == &sec_check_command) SEC_TRY(validate_check(invocation));
    if (command == &sec_train_command) SEC_TRY(validate_train(invocation));
    if (command == &sec_compare_command) SEC_TRY(validate_compare(invocation));
    if (command == &sec_devices_command) SEC_TRY(validate_device_operands(&invocation->operands));

    SEC_TRY(validate_device_list(sec_flag_value(words, "--device")));
    return validate_device_list(sec_flag_value(words, "--devices"));
}

static int validate_command(const sec_words *words) {
    sec_invocation invocation = {0};
    const int status = parse_and_validate(words, &invocation);
    sec_report_free(&invocation.report);
    return status;
}

static int run(sec_invocation *invocation) {
    sec_nightly_settings *settings = invocation->settings;
    if (!settings->out) return SEC_FAIL("nightly needs --out DIR");

    known_commands = invocation->commands;
    settings->validate = validate_command;
    settings->stop_signal = &sec_stop_signal;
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
