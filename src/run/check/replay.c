/* Writes replay commands, quoted for a POSIX shell. */
#include "run/check/replay.h"

#include "core/text.h"
#include "run/common/backends.h"

#include <inttypes.h>

typedef struct {
    char text[SEC_REPLAY_SIZE];
} command_line;

void sec_append_operand(char *text, size_t size, const char *path) {
    char operand[PATH_MAX + 2];
    SEC_PRINT(operand, "%s%s", path[0] == '-' ? "./" : "", path);
    sec_append_word(text, size, operand);
}

static void add_word(command_line *line, const char *word) {
    sec_append_word(line->text, sizeof line->text, word);
}

/* Adds a flag and its value, unless the value is NULL or empty. */
static void add_flag(command_line *line, const char *flag, const char *value) {
    if (!value || !*value) return;

    add_word(line, flag);
    add_word(line, value);
}

/* Adds the target, and the flags that select the current kernel among its others. */
static void add_kernel(command_line *line, const sec_check_job *job) {
    const sec_check_settings *settings = job->settings;
    const sec_kernel_info *info = &job->isolate.info;
    const sec_target_kind kind = job->isolate.target.kind;
    add_flag(line, "--op", settings->op);
    sec_append_operand(line->text, sizeof line->text, job->target_name ? job->target_name : info->op);

    if (sec_target_is_library(&job->isolate.target) || kind == SEC_TARGET_CHECKPOINT)
        add_flag(line, "--kernel", info->name);
    if (!sec_target_is_op(&job->isolate.target) || settings->dtype)
        add_flag(line, "--dtype", sec_dtype(info->dtype)->name);
    if (kind == SEC_TARGET_BUILT_IN || settings->device) add_flag(line, "--device", info->device);
}

/* Adds the flags from which a case's arguments are generated. */
static void add_generated_case(command_line *line, const sec_signature *signature, const sec_case *test_case) {
    char shape[512] = "";
    sec_case_shape(signature, test_case, ",", shape, sizeof shape);
    add_flag(line, "--shape", shape);

    char seed[32];
    SEC_PRINT(seed, "%" PRIu64, test_case->seed);
    add_flag(line, "--seed", seed);

    if (test_case->values != SEC_ORDINARY) add_flag(line, "--values", sec_value_names[test_case->values]);
    if (test_case->layout != SEC_PACKED) add_flag(line, "--layout", sec_layout_names[test_case->layout]);
    if (test_case->checks_jacobian) add_word(line, "--thorough");
}

static void add_attributes(command_line *line, const sec_signature *signature, const sec_case *test_case) {
    char attributes[PATH_MAX] = "";
    sec_case_attributes(signature, test_case, attributes, sizeof attributes);
    add_flag(line, "--attr", attributes);
}

/* Adds those of the user's own flags that bear on how a case runs. */
static void add_user_flags(command_line *line, const sec_check_settings *settings) {
    add_flag(line, "--precision", settings->precision);
    add_flag(line, "--inputs", settings->inputs);
    add_flag(line, "--group", settings->group);

    char number[32];
    if (settings->timeout > 0) {
        SEC_PRINT(number, "%g", settings->timeout);
        add_flag(line, "--timeout", number);
    }
    if (settings->threads > 0) {
        SEC_PRINT(number, "%" PRId64, settings->threads);
        add_flag(line, "--threads", number);
    }

    if (settings->compiler_flags.count > 0) add_word(line, "--");
    for (int k = 0; k < settings->compiler_flags.count; k++) add_word(line, settings->compiler_flags.item[k]);
}

void sec_append_case_replay(char *text, size_t size, const sec_check_job *job, const sec_case *test_case) {
    const sec_signature *signature = &job->isolate.subject.signature;
    command_line line = {.text = ""};
    sec_append_environment(line.text, sizeof line.text);
    add_word(&line, job->settings->program);
    add_word(&line, "check");

    add_kernel(&line, job);
    if (!sec_target_is_op(&job->isolate.target)) add_generated_case(&line, signature, test_case);
    add_attributes(&line, signature, test_case);
    add_user_flags(&line, job->settings);

    sec_append(text, size, "%s", line.text);
}

void sec_put_target_replay(sec_result *result, const sec_check_job *job) {
    command_line line = {.text = ""};
    add_word(&line, job->settings->program);
    add_word(&line, "check");
    if (job->target_name) add_word(&line, job->target_name);

    sec_put_text(result, "replay", "%s", line.text);
}
