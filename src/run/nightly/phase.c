/* Builds the command line of each phase of an entry. */
#include "run/nightly/phase.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Room for the words that a command has beyond those in the suite. */
enum { MAX_ADDED_WORDS = 16 };

/* Files in the entry's folder. */
static const char MODEL_FILE[] = "model.h5";
static const char RESUMED_MODEL_FILE[] = "resumed.h5";
static const char FAILURE_FILE[] = "failure.h5";

static const char *const output_names[SEC_PHASE_COUNT] = {
    [SEC_PHASE_REQUIRES] = "requires", [SEC_PHASE_MAIN] = "run",      [SEC_PHASE_DIFF_GOLDEN] = "golden",
    [SEC_PHASE_TRAIN_PARTLY] = "part", [SEC_PHASE_RESUME] = "resume", [SEC_PHASE_DIFF_RESUMED] = "resumed",
};

typedef struct {
    const sec_entry_context *context;
    sec_words words;
} command_builder;

bool sec_phase_applies(const sec_suite_entry *entry, sec_entry_phase phase) {
    switch (phase) {
    case SEC_PHASE_REQUIRES: return entry->requires .count > 0;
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

bool sec_phase_uses_seed(const sec_suite_entry *entry) {
    /* A checkpoint, whether golden or resumed from, was made with a seed of its own. */
    const bool is_seed_fixed = has_flag(entry, "--seed") || has_flag(entry, "--resume") || entry->golden.count > 0;
    return runs_kernels(entry) && !is_seed_fixed;
}

static const char *entry_file(const sec_entry_context *context, const char *name) {
    return sec_pool_print(context->pool, "%s/%s", context->entry_folder, name);
}

/* Returns the path of the checkpoint that SEC_PHASE_MAIN writes. */
static const char *model_path(const sec_entry_context *context) {
    const char *out = sec_flag_value(&context->entry->run, "--out");
    return out ? out : entry_file(context, MODEL_FILE);
}

/* Returns the length of the $OUT or ${OUT} at the start of a text, or 0. */
static size_t out_variable_length(const char *text) {
    static const char braced[] = "${OUT}";
    static const char bare[] = "$OUT";
    if (strncmp(text, braced, strlen(braced)) == 0) return strlen(braced);
    if (strncmp(text, bare, strlen(bare)) != 0) return 0;

    const char next = text[strlen(bare)];
    return next == 0 || next == '/' ? strlen(bare) : 0;
}

/* Returns a word with the run's folder in place of $OUT, if that is its first variable. */
static const char *expand_out_variable(const sec_entry_context *context, const char *word) {
    const char *dollar = strchr(word, '$');
    const size_t length = dollar ? out_variable_length(dollar) : 0;
    if (length == 0) return word;

    return sec_pool_print(context->pool, "%.*s%s%s", (int)(dollar - word), word, context->run_folder, dollar + length);
}

/* Adds a word to the command. It is NULL, and is left out, if memory has run out. */
static void add_word(command_builder *builder, const char *word) {
    const char *expanded = word ? expand_out_variable(builder->context, word) : NULL;
    if (expanded) builder->words.item[builder->words.count++] = expanded;
}

static void add_words(command_builder *builder, const sec_words *words, int first, int end) {
    for (int k = first; k < end; k++) add_word(builder, words->item[k]);
}

static void add_flag(command_builder *builder, const char *flag, const char *value) {
    add_word(builder, flag);
    add_word(builder, value);
}

/* Adds the flags with which a nightly run steers the entry's own command. */
static void add_nightly_flags(command_builder *builder, sec_entry_phase phase) {
    const sec_entry_context *context = builder->context;
    const sec_suite_entry *entry = context->entry;

    if (sec_phase_uses_seed(entry))
        add_flag(builder, "--seed", sec_pool_print(context->pool, "%" PRIu64, context->seed));
    if (runs_kernels(entry) && !has_flag(entry, "--save") && !has_flag(entry, "--write-inputs"))
        add_flag(builder, "--save", entry_file(context, FAILURE_FILE));

    /* Without --out, a command that resumes from a checkpoint would overwrite it. */
    const bool resumes_training = runs_command(entry, "train") && has_flag(entry, "--resume");
    const bool compares_model = entry->golden.count > 0 || entry->resume > 0;
    if (compares_model || resumes_training) {
        const char *out = phase == SEC_PHASE_MAIN ? model_path(context) : entry_file(context, RESUMED_MODEL_FILE);
        add_flag(builder, "--out", out);
    }

    if (phase == SEC_PHASE_TRAIN_PARTLY)
        add_flag(builder, "--steps", sec_pool_print(context->pool, "%" PRId64, entry->resume));
    if (phase == SEC_PHASE_RESUME) add_flag(builder, "--resume", entry_file(context, RESUMED_MODEL_FILE));
}

/* Adds the entry's own command. The added flags come after its flags, so that they win, and before the "--" that starts
 * the compiler's. */
static void add_entry_command(command_builder *builder, sec_entry_phase phase) {
    const sec_words *run = &builder->context->entry->run;
    int flags_end = 0;
    while (flags_end < run->count && strcmp(run->item[flags_end], "--") != 0) flags_end++;

    add_words(builder, run, 0, flags_end);
    add_nightly_flags(builder, phase);
    add_words(builder, run, flags_end, run->count);
}

sec_words sec_phase_command(const sec_entry_context *context, sec_entry_phase phase) {
    const sec_suite_entry *entry = context->entry;
    const int max_words = entry->run.count + entry->golden.count + entry->requires.count + MAX_ADDED_WORDS;
    command_builder builder = {.context = context, .words.item = SEC_NEW(context->pool, const char *, max_words)};
    if (!builder.words.item) return builder.words;

    add_word(&builder, context->program);
    switch (phase) {
    case SEC_PHASE_REQUIRES:
        add_word(&builder, "devices");
        add_words(&builder, &entry->requires, 0, entry->requires.count);
        break;
    case SEC_PHASE_DIFF_GOLDEN:
        add_word(&builder, "diff");
        add_word(&builder, entry->golden.item[0]);
        add_word(&builder, model_path(context));
        add_words(&builder, &entry->golden, 1, entry->golden.count);
        break;
    case SEC_PHASE_DIFF_RESUMED:
        add_word(&builder, "diff");
        add_word(&builder, model_path(context));
        add_word(&builder, entry_file(context, RESUMED_MODEL_FILE));
        break;
    default: add_entry_command(&builder, phase);
    }
    return builder.words;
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
