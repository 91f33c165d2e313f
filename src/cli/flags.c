/* Parses flags and prints help. A flag's value follows it as the next word, or after '='. */
#include "cli/flags.h"

#include "core/text.h"

#include <ctype.h>
#include <strings.h>

/* Every command has these, which fill the invocation itself. */
static const sec_option common_flags[] = {
    {
        .name = "format",
        .value = "FORMAT",
        .help = "how to print the results",
        .kind = SEC_CHOICE,
        .offset = offsetof(sec_invocation, format),
        .choices = sec_report_formats,
    },
    {
        .name = "exit-zero",
        .help = "exit with 0 whatever the verdict, for harnesses that read only the TAP",
        .kind = SEC_SWITCH,
        .offset = offsetof(sec_invocation, exit_zero),
    },
    {
        .name = "help",
        .help = "print this",
        .kind = SEC_SWITCH,
        .offset = offsetof(sec_invocation, help),
    },
    {0},
};

/* A command's own tables are numbered from 0, and common_flags comes after them. */
enum { COMMON_TABLE = SEC_MAX_FLAG_TABLES, TABLE_COUNT };

typedef struct {
    const sec_option *option; /* NULL if there is no such flag */
    int table;
} found_flag;

/* The words of a command line that are still to be parsed. */
typedef struct {
    char *const *next;
    char *const *end;
} word_cursor;

static const sec_option *table_rows(const sec_command *command, int table) {
    static const sec_option no_rows[] = {{0}};
    if (table == COMMON_TABLE) return common_flags;
    return command->flags[table].rows ? command->flags[table].rows : no_rows;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

sec_report_format sec_find_format(int count, char *const *words) {
    static const char with_value[] = "--format=";

    sec_report_format format = SEC_AS_TEXT;
    for (int k = 0; k < count; k++) {
        if (strcmp(words[k], "--") == 0) break;

        const char *value = "";
        if (k > 0 && strcmp(words[k - 1], "--format") == 0) value = words[k];
        if (starts_with(words[k], with_value)) value = words[k] + strlen(with_value);

        for (int choice = 0; sec_report_formats[choice]; choice++)
            if (strcasecmp(value, sec_report_formats[choice]) == 0) format = (sec_report_format)choice;
    }
    return format;
}

static found_flag find_flag(const sec_command *command, const char *name) {
    for (int table = 0; table < TABLE_COUNT; table++)
        for (const sec_option *option = table_rows(command, table); option->name; option++)
            if (sec_edit_distance(name, option->name) == 0) return (found_flag){.option = option, .table = table};
    return (found_flag){0};
}

/* Returns the name of the flag that the user most likely meant, or NULL. That is a flag which is one edit away, or two
 * for a name that is not short. A flag that starts with the name counts as two edits away. */
static const char *suggest_flag(const sec_command *command, const char *name) {
    enum { SHORT_NAME = 3, SHORTEST_PREFIX = 3, PREFIX_EDITS = 2 };

    const char *suggestion = NULL;
    int edits_to_beat = strlen(name) > SHORT_NAME ? 3 : 2;
    for (int table = 0; table < TABLE_COUNT; table++) {
        for (const sec_option *option = table_rows(command, table); option->name; option++) {
            const int edits = sec_edit_distance(name, option->name);
            const bool is_prefix = strlen(name) >= SHORTEST_PREFIX && starts_with(option->name, name);
            if (edits < edits_to_beat || (is_prefix && PREFIX_EDITS <= edits_to_beat)) {
                suggestion = option->name;
                edits_to_beat = SEC_MIN(edits, PREFIX_EDITS);
            }
        }
    }
    return suggestion;
}

/* Finds the flag of a word such as "--seed" or "--seed=3". */
static int identify_flag(const sec_command *command, const char *word, found_flag *flag) {
    const size_t hyphens = strspn(word, "-");
    char name[64];
    SEC_PRINT(name, "%.*s", (int)strcspn(word + hyphens, "="), word + hyphens);

    *flag = find_flag(command, name);
    if (flag->option && hyphens == 2) return 0;

    const char *suggestion = suggest_flag(command, name);
    if (suggestion) return SEC_FAIL("%s has no flag %s; did you mean --%s?", command->name, word, suggestion);
    return SEC_FAIL("%s has no flag %s; secant %s --help lists them", command->name, word, command->name);
}

/* Returns the long form of -h, and of -j or -jN for a command that has --jobs. Any other word is returned as it is.
 * Returns NULL if memory has run out. */
static const char *expand_short_flag(const sec_command *command, const char *word, sec_pool *pool) {
    if (strcmp(word, "-h") == 0) return "--help";
    if (!starts_with(word, "-j") || !find_flag(command, "jobs").option) return word;

    const char *rest = word + strlen("-j");
    const bool needs_equals = *rest && *rest != '=';
    return sec_pool_print(pool, "--jobs%s%s", needs_equals ? "=" : "", rest);
}

/* Parses the flag in `word`. If its value is the next word, moves the cursor past that. */
static int parse_flag(const sec_command *command, const char *word, word_cursor *cursor, sec_invocation *invocation) {
    sec_pool *pool = &invocation->report.pool;
    word = expand_short_flag(command, word, pool);
    if (!word) return SEC_FAILED;

    found_flag flag;
    SEC_TRY(identify_flag(command, word, &flag));

    const bool takes_value = flag.option->kind != SEC_SWITCH;
    const char *equals = strchr(word, '=');
    if (equals && !takes_value) return SEC_FAIL("--%s takes no value", flag.option->name);

    const char *value = "";
    if (equals) {
        value = equals + 1;
    } else if (takes_value && cursor->next < cursor->end && !starts_with(*cursor->next, "--")) {
        value = *cursor->next++;
    }

    if (flag.table == COMMON_TABLE) return sec_option_set(flag.option, invocation, value, pool);

    const sec_flags *table = &command->flags[flag.table];
    if (flag.table == 0) invocation->given |= (uint64_t)1 << (flag.option - table->rows);
    return sec_option_set(flag.option, (char *)invocation->settings + table->offset, value, pool);
}

/* A lone "-" and a negative number are operands. */
static bool is_flag(const char *word) {
    return word[0] == '-' && word[1] != 0 && !isdigit((unsigned char)word[1]);
}

static void add_word(sec_words *words, const char *word) {
    words->item[words->count++] = word;
}

static int check_operand_count(const sec_command *command, const sec_words *operands) {
    if (operands->count < command->min_operands) return SEC_FAIL("%s needs %s", command->name, command->operands);
    if (operands->count > command->max_operands)
        return SEC_FAIL("%s does not take '%s'; its usage is: secant %s [FLAGS] %s", command->name,
                        operands->item[command->max_operands], command->name, command->operands);
    return 0;
}

int sec_parse_flags(const sec_command *command, int count, char *const *words, sec_invocation *invocation) {
    sec_pool *pool = &invocation->report.pool;
    invocation->settings = sec_default_settings(command, pool);
    invocation->operands.item = SEC_NEW(pool, const char *, count);
    invocation->compiler_flags.item = SEC_NEW(pool, const char *, count);
    if (pool->failed) return SEC_FAILED;

    word_cursor cursor = {.next = words, .end = words + count};
    while (cursor.next < cursor.end) {
        const char *word = *cursor.next++;
        if (strcmp(word, "--") == 0) break;

        if (is_flag(word)) {
            SEC_TRY(parse_flag(command, word, &cursor, invocation));
        } else {
            add_word(&invocation->operands, word);
        }
    }

    sec_words *after_flags = command->takes_compiler_flags ? &invocation->compiler_flags : &invocation->operands;
    for (; cursor.next < cursor.end; cursor.next++) add_word(after_flags, *cursor.next);

    return invocation->help ? 0 : check_operand_count(command, &invocation->operands);
}

/* Whether a flag has a default that is worth showing, as opposed to a value that means "not set". */
static bool has_default(const sec_option *option, const void *defaults) {
    const void *field = (const char *)defaults + option->offset;
    switch (option->kind) {
    case SEC_CHOICE: return *(const int *)field >= 0;
    case SEC_WORD: return *(const char *const *)field != NULL;
    case SEC_WHOLE: return *(const int64_t *)field > 0;
    case SEC_NUMBER: return *(const double *)field != 0;
    default: return false;
    }
}

/* Prints "  --flag VALUE   help: choice, choice (default)". The completion in secant.bash reads these lines. */
static void print_flag(const sec_option *option, const void *defaults) {
    char usage[64];
    SEC_PRINT(usage, "--%s %s", option->name, option->value ? option->value : "");
    printf("  %-22s %s", usage, option->help);

    if (option->choices)
        for (int k = 0; option->choices[k]; k++) printf("%s%s", k == 0 ? ": " : ", ", option->choices[k]);

    char value[256] = "";
    if (has_default(option, defaults)) sec_option_append(value, sizeof value, option, defaults);
    if (*value) printf(" (%s)", value);
    putchar('\n');
}

void sec_print_help(const sec_command *command, const void *defaults) {
    static const sec_invocation common_defaults = {.format = SEC_AS_TEXT};

    printf("usage: secant %s [FLAGS] %s\n%s\n\n", command->name, command->operands, command->summary);
    for (int table = 0; table < SEC_MAX_FLAG_TABLES; table++)
        for (const sec_option *option = table_rows(command, table); option->name; option++)
            print_flag(option, (const char *)defaults + command->flags[table].offset);

    for (const sec_option *option = common_flags; option->name; option++) print_flag(option, &common_defaults);
    printf("\nThe manual is secant-%s(1).\n", command->name);
}
