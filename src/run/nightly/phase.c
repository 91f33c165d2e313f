/* Builds the command line of each phase of an entry. */
#include "run/nightly/phase.h"

#include "run/common/python.h"
#include "store/io.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Files in the entry's folder. */
static const char MODEL_FILE[] = "model.h5";
static const char RESUMED_MODEL_FILE[] = "resumed.h5";
static const char FAILURE_FILE[] = "failure.h5";

static const char *const output_names[SEC_PHASE_COUNT] = {
    [SEC_PHASE_REQUIRES] = "requires",    [SEC_PHASE_BUILD] = "build",       [SEC_PHASE_MAIN] = "run",
    [SEC_PHASE_DIFF_GOLDEN] = "golden",   [SEC_PHASE_TRAIN_PARTLY] = "part", [SEC_PHASE_RESUME] = "resume",
    [SEC_PHASE_DIFF_RESUMED] = "resumed",
};

typedef struct {
    const char *text;
    bool is_output;
} built_word;

/* Once `status` is a failure, no more words are added. */
typedef struct {
    const sec_entry_context *context;
    built_word *word;
    int count;
    int status;
} command_builder;

bool sec_phase_applies(const sec_entry_context *context, sec_entry_phase phase) {
    const sec_suite_entry *entry = context->entry;
    switch (phase) {
    case SEC_PHASE_REQUIRES: return entry->requires .count > 0 && !context->is_repetition;
    case SEC_PHASE_BUILD: return entry->build.count > 0 && !context->is_repetition && !context->is_built;
    case SEC_PHASE_MAIN: return true;
    case SEC_PHASE_DIFF_GOLDEN: return entry->golden.count > 0;
    default: return entry->resume > 0;
    }
}

static bool runs_command(const sec_suite_entry *entry, const char *name) {
    return strcmp(entry->run.item[0], name) == 0;
}

static bool has_flag(const sec_suite_entry *entry, const char *flag) {
    return sec_flag_value(&entry->run, flag) != NULL;
}

/* Whether the entry's command is one of those that run kernels, and so take --seed and --save. */
static bool runs_kernels(const sec_suite_entry *entry) {
    return runs_command(entry, "check") || runs_command(entry, "train") || runs_command(entry, "compare");
}

bool sec_runs_pytest(const sec_suite_entry *entry) {
    return runs_command(entry, "pytest");
}

/* A Python target has its heat map in its result, and saves no tensors. */
static bool has_python_target(const sec_suite_entry *entry) {
    for (int k = 0; k < entry->run.count; k++) {
        const char *suffix = strrchr(entry->run.item[k], '.');
        if (entry->roles[k] == SEC_INPUT_FILES && suffix && strcmp(suffix, ".py") == 0) return true;
    }
    return false;
}

bool sec_phase_uses_seed(const sec_suite_entry *entry) {
    if (sec_runs_pytest(entry)) return !has_flag(entry, "--secant-seed");

    /* A checkpoint, whether golden or resumed from, was made with a seed of its own. */
    const bool is_seed_fixed = has_flag(entry, "--seed") || has_flag(entry, "--resume") || entry->golden.count > 0;
    return runs_kernels(entry) && !is_seed_fixed;
}

static const char *entry_file(const sec_entry_context *context, const char *name) {
    return sec_pool_print(context->pool, "%s/%s", context->entry_folder, name);
}

/* Returns where a file that the suite names as an output is written. */
static const char *output_path(const sec_entry_context *context, const char *written) {
    if (context->is_repetition) return entry_file(context, sec_file_name(written));
    return sec_replace_variable(written, "OUT", context->run_folder, context->pool);
}

/* Returns the path of the checkpoint that SEC_PHASE_MAIN writes. */
static const char *model_path(const sec_entry_context *context) {
    const char *out = sec_flag_value(&context->entry->run, "--out");
    return out ? output_path(context, out) : entry_file(context, MODEL_FILE);
}

/* `text` is NULL if memory has run out. */
static void add_built_word(command_builder *builder, const char *text, bool is_output) {
    if (builder->status) return;
    builder->status = text ? sec_grow(&builder->word, builder->count, sizeof *builder->word) : SEC_FAILED;
    if (builder->status) return;

    builder->word[builder->count] = (built_word){.text = text, .is_output = is_output};
    builder->count++;
}

static void add_word(command_builder *builder, const char *word) {
    add_built_word(builder, word, false);
}

static void add_flag(command_builder *builder, const char *flag, const char *value) {
    add_word(builder, flag);
    add_word(builder, value);
}

static void add_output_flag(command_builder *builder, const char *flag, const char *path) {
    add_word(builder, flag);
    add_built_word(builder, path, true);
}

/* A foreign word that matches nothing may be no glob, as the name of a test with its parameters is not. */
static void add_matches(command_builder *builder, const char *word, sec_word_role role) {
    sec_words files = {.item = &word, .count = 1};
    int status = sec_match_files(word, builder->context->suite_folder, builder->context->pool, &files);
    if (status && role == SEC_FOREIGN_WORD) status = 0;
    if (!status && role == SEC_INPUT_FILE && files.count > 1)
        status = SEC_FAIL("%s matches %d files, where the command takes one", word, files.count);

    if (!builder->status) builder->status = status;
    for (int k = 0; k < files.count; k++) add_word(builder, files.item[k]);
}

/* Adds a word of the suite. A --flag=FILE becomes two words. */
static void add_suites_word(command_builder *builder, const char *word, sec_word_role role) {
    const sec_entry_context *context = builder->context;
    const bool is_own_file = role != SEC_PLAIN_WORD && role != SEC_FOREIGN_WORD;
    const size_t prefix_length = is_own_file ? sec_flag_prefix_length(word) : 0;
    if (prefix_length > 0) add_word(builder, sec_pool_print(context->pool, "%.*s", (int)prefix_length - 1, word));

    if (role == SEC_OUTPUT_FILE) {
        add_built_word(builder, output_path(context, word + prefix_length), true);
        return;
    }

    const char *text = sec_replace_variable(word + prefix_length, "OUT", context->run_folder, context->pool);
    const bool may_be_glob =
        role == SEC_INPUT_FILES || role == SEC_INPUT_FILE || (role == SEC_FOREIGN_WORD && *word != '-');
    if (text && may_be_glob)
        add_matches(builder, text, role);
    else
        add_word(builder, text);
}

static void add_words(command_builder *builder, const sec_words *words, int first, sec_word_role role) {
    for (int k = first; k < words->count; k++) add_suites_word(builder, words->item[k], role);
}

/* Adds the flags with which a nightly run steers the entry's own command. */
static void add_nightly_flags(command_builder *builder, sec_entry_phase phase) {
    const sec_entry_context *context = builder->context;
    const sec_suite_entry *entry = context->entry;

    if (sec_phase_uses_seed(entry))
        add_flag(builder, "--seed", sec_pool_print(context->pool, "%" PRIu64, context->seed));
    if (runs_kernels(entry) && !has_flag(entry, "--save") && !has_flag(entry, "--write-inputs") &&
        !has_python_target(entry))
        add_output_flag(builder, "--save", entry_file(context, FAILURE_FILE));

    /* Without --out, a command that resumes from a checkpoint would overwrite it. */
    const bool resumes_training = runs_command(entry, "train") && has_flag(entry, "--resume");
    const bool compares_model = entry->golden.count > 0 || entry->resume > 0;
    if (compares_model || resumes_training) {
        const char *out = phase == SEC_PHASE_MAIN ? model_path(context) : entry_file(context, RESUMED_MODEL_FILE);
        add_output_flag(builder, "--out", out);
    }

    if (phase == SEC_PHASE_TRAIN_PARTLY)
        add_flag(builder, "--steps", sec_pool_print(context->pool, "%" PRId64, entry->resume));
    if (phase == SEC_PHASE_RESUME) add_flag(builder, "--resume", entry_file(context, RESUMED_MODEL_FILE));
}

/* Adds the entry's own command. The added flags come after its flags, so that they win, and before the "--" that starts
 * the compiler's. */
static void add_entry_command(command_builder *builder, sec_entry_phase phase) {
    const sec_suite_entry *entry = builder->context->entry;
    const sec_words *run = &entry->run;
    int flags_end = 0;
    while (flags_end < run->count && strcmp(run->item[flags_end], "--") != 0) flags_end++;

    for (int k = 0; k < flags_end; k++) add_suites_word(builder, run->item[k], entry->roles[k]);
    if (!sec_runs_pytest(entry)) add_nightly_flags(builder, phase);
    for (int k = flags_end; k < run->count; k++) add_suites_word(builder, run->item[k], entry->roles[k]);
}

static void add_program(command_builder *builder, sec_entry_phase phase) {
    if (phase == SEC_PHASE_MAIN && sec_runs_pytest(builder->context->entry))
        add_flag(builder, sec_python_interpreter(), "-m");
    else if (phase != SEC_PHASE_BUILD)
        add_word(builder, builder->context->program);
}

static void add_arguments(command_builder *builder, sec_entry_phase phase) {
    const sec_entry_context *context = builder->context;
    const sec_suite_entry *entry = context->entry;

    switch (phase) {
    case SEC_PHASE_REQUIRES:
        add_word(builder, "devices");
        add_words(builder, &entry->requires, 0, SEC_PLAIN_WORD);
        break;
    case SEC_PHASE_BUILD: add_words(builder, &entry->build, 0, SEC_FOREIGN_WORD); break;
    case SEC_PHASE_DIFF_GOLDEN:
        add_word(builder, "diff");
        add_suites_word(builder, entry->golden.item[0], SEC_INPUT_FILE);
        add_word(builder, model_path(context));
        add_words(builder, &entry->golden, 1, SEC_PLAIN_WORD);
        break;
    case SEC_PHASE_DIFF_RESUMED:
        add_word(builder, "diff");
        add_word(builder, model_path(context));
        add_word(builder, entry_file(context, RESUMED_MODEL_FILE));
        break;
    default: add_entry_command(builder, phase);
    }
}

int sec_build_phase_command(const sec_entry_context *context, sec_entry_phase phase, sec_phase_command *command) {
    command_builder builder = {.context = context};
    add_program(&builder, phase);
    add_arguments(&builder, phase);

    *command = (sec_phase_command){
        .words.item = SEC_NEW(context->pool, const char *, builder.count + 1),
        .is_output = SEC_NEW(context->pool, bool, builder.count),
    };
    if (!builder.status && context->pool->failed) builder.status = SEC_FAILED;

    for (int k = 0; k < builder.count && !builder.status; k++) {
        command->words.item[k] = builder.word[k].text;
        command->is_output[k] = builder.word[k].is_output;
        command->words.count++;
    }
    free(builder.word);
    return builder.status;
}

const char *sec_phase_output_path(const sec_entry_context *context, sec_entry_phase phase, const char *suffix) {
    return sec_pool_print(context->pool, "%s/%s.%s", context->entry_folder, output_names[phase], suffix);
}

void sec_phase_remove_checkpoints(const sec_entry_context *context) {
    const char *model = entry_file(context, MODEL_FILE);
    if (model) unlink(model);

    const char *resumed_model = entry_file(context, RESUMED_MODEL_FILE);
    if (resumed_model) unlink(resumed_model);
}
