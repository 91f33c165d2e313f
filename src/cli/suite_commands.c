#include "cli/suite_commands.h"

#include "cli/flags.h"
#include "cli/training_flags.h"
#include "core/text.h"
#include "ops/op.h"
#include "run/common/backends.h"
#include "run/train/compare.h"
#include "run/train/train.h"

#include <limits.h>

/* The commands that an entry may name. It is static because a sec_command_validator is given only the words. */
static const sec_command *const *known_commands;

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

static bool looks_like_path(const char *operand) {
    return strpbrk(operand, "./$*?[~") != NULL;
}

/* An operand of `check` that does not look like a path must be a built-in op. */
static int validate_check(const sec_invocation *invocation) {
    for (int k = 0; k < invocation->operands.count; k++) {
        const char *operand = invocation->operands.item[k];
        if (!looks_like_path(operand) && !sec_op_named(operand, SECANT_F64)) return sec_no_such_op(operand);
    }
    return 0;
}

static sec_word_role role_of_flags_value(const char *flag, size_t length) {
    static const struct {
        const char *flag;
        sec_word_role role;
    } file_flags[] = {
        {"--data", SEC_DATA_FILES},   {"--valid", SEC_DATA_FILES},         {"--resume", SEC_INPUT_FILE},
        {"--plugin", SEC_INPUT_FILE}, {"--inputs", SEC_INPUT_FILE},        {"--out", SEC_OUTPUT_FILE},
        {"--save", SEC_OUTPUT_FILE},  {"--write-inputs", SEC_OUTPUT_FILE},
    };

    for (int k = 0; k < SEC_COUNT(file_flags); k++)
        if (strlen(file_flags[k].flag) == length && strncmp(flag, file_flags[k].flag, length) == 0)
            return file_flags[k].role;
    return SEC_PLAIN_WORD;
}

/* Returns the position of a word in a list that holds that very word, or -1. */
static int position_among(const sec_words *list, const char *word) {
    for (int k = 0; k < list->count; k++)
        if (list->item[k] == word) return k;
    return -1;
}

static sec_word_role role_of(const sec_words *words, int position, const sec_command *command,
                             const sec_invocation *invocation) {
    const char *word = words->item[position];
    if (position_among(&invocation->compiler_flags, word) >= 0) return SEC_FOREIGN_WORD;

    const int operand = position_among(&invocation->operands, word);
    if (operand >= command->file_operands) return SEC_PLAIN_WORD;
    if (operand >= 0 && command == &sec_check_command && !looks_like_path(word)) return SEC_PLAIN_WORD;
    if (operand >= 0) return command->file_operands == INT_MAX ? SEC_INPUT_FILES : SEC_INPUT_FILE;

    const char *previous = words->item[position - 1];
    const size_t prefix_length = sec_flag_prefix_length(word);
    return prefix_length > 0 ? role_of_flags_value(word, prefix_length - 1)
                             : role_of_flags_value(previous, strlen(previous));
}

static bool takes_pattern_in_pytest(const char *flag) {
    static const char *const flags[] = {"-k", "-m", "--ignore-glob", "--doctest-glob"};
    for (int k = 0; k < SEC_COUNT(flags); k++)
        if (strcmp(flag, flags[k]) == 0) return true;
    return false;
}

static void assign_roles_for_pytest(const sec_words *words, sec_word_role *roles) {
    for (int k = 1; k < words->count; k++)
        roles[k] = takes_pattern_in_pytest(words->item[k - 1]) ? SEC_PLAIN_WORD : SEC_FOREIGN_WORD;
}

/* Parses a command into `invocation`, and finds the mistakes that show without opening a file or a device. */
static int parse_and_validate(const sec_words *words, sec_word_role *roles, sec_invocation *invocation) {
    const sec_command *command;
    SEC_TRY(sec_find_command(known_commands, words->item[0], &command));
    if (strcmp(command->name, "nightly") == 0) return SEC_FAIL("a suite cannot run nightly");

    SEC_TRY(sec_parse_flags(command, words->count - 1, (char *const *)words->item + 1, invocation));
    if (invocation->help || sec_flag_value(words, "--list")) return SEC_FAIL("--help and --list check nothing");
    for (int k = 1; k < words->count; k++) roles[k] = role_of(words, k, command, invocation);

    if (command == &sec_check_command) SEC_TRY(validate_check(invocation));
    if (command == &sec_train_command) SEC_TRY(validate_train(invocation));
    if (command == &sec_compare_command) SEC_TRY(validate_compare(invocation));
    if (command == &sec_devices_command) SEC_TRY(validate_device_operands(&invocation->operands));

    SEC_TRY(validate_device_list(sec_flag_value(words, "--device")));
    return validate_device_list(sec_flag_value(words, "--devices"));
}

static int validate_command(const sec_words *words, sec_word_role *roles) {
    if (strcmp(words->item[0], "pytest") == 0) {
        assign_roles_for_pytest(words, roles);
        return 0;
    }

    sec_invocation invocation = {0};
    const int status = parse_and_validate(words, roles, &invocation);
    sec_report_free(&invocation.report);
    return status;
}

sec_command_validator sec_validator_for(const sec_command *const *commands) {
    known_commands = commands;
    return validate_command;
}
