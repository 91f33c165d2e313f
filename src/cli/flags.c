/* From the words of a command line to a command's settings, and its help. */
#include "cli/command.h"
#include "core/text.h"
#include "store/file.h"

#include <strings.h>

static const sec_option common[] = {{"format", "FORMAT", "how to print the results", SEC_CHOICE,
                                     offsetof(sec_invocation, format), .choices = sec_report_formats},
                                    {"exit-zero", NULL,
                                     "exit with 0 whatever the verdict, for harnesses that read only the TAP",
                                     SEC_SWITCH, offsetof(sec_invocation, exit_zero), .tag = 0},
                                    {"help", NULL, "print this", SEC_SWITCH, offsetof(sec_invocation, help), .tag = 0},
                                    {0}};

const sec_option sec_read_flags[] = {{"follow", NULL, "read external links, external storage and virtual datasets",
                                      SEC_SWITCH, offsetof(sec_read_options, follow), .tag = 0},
                                     {"opaque", "T",
                                      "the type of raw elements whose file does not record it, such as bf16", SEC_WORD,
                                      offsetof(sec_read_options, opaque), .tag = 0},
                                     {0}};

enum { TABLES = 4 };

static const sec_option *table_at(const sec_command *command, int table) {
    static const sec_option none[] = {{0}};
    return table == TABLES - 1 ? common : command->flags[table].rows ? command->flags[table].rows : none;
}

int sec_find_format(int count, char *const *words) {
    int format = SEC_AS_TEXT;
    for (int k = 0; k < count && strcmp(words[k], "--") != 0; k++) {
        const char *value = strncmp(words[k], "--format=", 9) == 0       ? words[k] + 9
                            : k && strcmp(words[k - 1], "--format") == 0 ? words[k]
                                                                         : "";
        for (int f = 0; sec_report_formats[f]; f++)
            if (strcasecmp(value, sec_report_formats[f]) == 0) format = f;
    }
    return format;
}

static int find(const sec_command *command, const char *word, int *table, const sec_option **option) {
    const char *nearest = NULL;
    char name[64];
    SEC_PRINT(name, "%.*s", (int)strcspn(word + strspn(word, "-"), "="), word + strspn(word, "-"));
    int least = strlen(name) > 3 ? 3 : 2;
    for (*table = 0; *table < TABLES; ++*table)
        for (*option = table_at(command, *table); (*option)->name; ++*option) {
            const bool is_start = strlen(name) > 2 && strncmp((*option)->name, name, strlen(name)) == 0;
            const int distance = sec_edit_distance(name, (*option)->name);
            if (!distance && strspn(word, "-") == 2) return 0;
            if (distance < least || (is_start && least > 1)) nearest = (*option)->name, least = SEC_MIN(distance, 2);
        }
    if (nearest) return SEC_FAIL("%s has no flag %s; did you mean --%s?", command->name, word, nearest);
    return SEC_FAIL("%s has no flag %s; secant %s --help lists them", command->name, word, command->name);
}

/* Takes the flag at words[*at], and its value. */
static int take_flag(const sec_command *command, int count, char *const *words, int *at, sec_invocation *call) {
    const char *word = strcmp(words[*at], "-h") == 0 ? "--help" : words[*at];
    if (command == &sec_nightly_command && strncmp(word, "-j", 2) == 0)
        word = sec_pool_print(&call->report.pool, "--jobs%s%s", word[2] && word[2] != '=' ? "=" : "", word + 2);
    if (!word) return SEC_FAILED;
    const char *equals = strchr(word, '=');
    const sec_option *option;
    int table;
    SEC_TRY(find(command, word, &table, &option));
    if (option->kind == SEC_SWITCH && equals) return SEC_FAIL("--%s takes no value", option->name);
    const bool takes_next =
        option->kind != SEC_SWITCH && !equals && *at + 1 < count && strncmp(words[*at + 1], "--", 2) != 0;
    void *settings = table == TABLES - 1 ? (void *)call : (char *)call->settings + command->flags[table].offset;
    if (table == 0) call->given |= (uint64_t)1 << (option - table_at(command, 0));
    return sec_option_set(option, settings, equals ? equals + 1 : takes_next ? words[++*at] : "", &call->report.pool);
}

int sec_parse_flags(const sec_command *command, int count, char *const *words, sec_invocation *call) {
    sec_words *plain = NULL; /* where words go after "--" */
    call->operands.item = SEC_NEW(&call->report.pool, const char *, count);
    call->passed.item = SEC_NEW(&call->report.pool, const char *, count);
    if (call->report.pool.failed) return SEC_FAILED;
    for (int at = 0; at < count; at++) {
        const char *word = words[at];
        if (plain)
            plain->item[plain->count++] = word;
        else if (strcmp(word, "--") == 0)
            plain = command->passes_on ? &call->passed : &call->operands;
        else if (*word == '-' && word[1] && !strchr("0123456789", word[1]))
            SEC_TRY(take_flag(command, count, words, &at, call));
        else
            call->operands.item[call->operands.count++] = word;
    }
    if (call->help) return 0;
    if (call->operands.count < command->least) return SEC_FAIL("%s needs %s", command->name, command->operands);
    if (call->operands.count <= command->most) return 0;
    return SEC_FAIL("%s does not take '%s'; its usage is: secant %s [FLAGS] %s", command->name,
                    call->operands.item[command->most], command->name, command->operands);
}

static bool has_default(const sec_option *option, const void *settings) {
    const void *field = (const char *)settings + option->offset;
    if (option->kind == SEC_CHOICE) return *(const int *)field >= 0;
    if (option->kind == SEC_WORD) return *(const char *const *)field;
    return (option->kind == SEC_WHOLE && *(const int64_t *)field > 0) ||
           (option->kind == SEC_NUMBER && *(const double *)field);
}

void sec_print_help(const sec_command *command, const void *defaults) {
    static const sec_invocation plain;
    printf("usage: secant %s [FLAGS] %s\n%s\n\n", command->name, command->operands, command->summary);
    for (int table = 0; table < TABLES; table++)
        for (const sec_option *option = table_at(command, table); option->name; option++) {
            const void *settings =
                table == TABLES - 1 ? (const void *)&plain : (const char *)defaults + command->flags[table].offset;
            char flag[64], value[256] = "";
            SEC_PRINT(flag, "--%s %s", option->name, option->value ? option->value : "");
            printf("  %-22s %s", flag, option->help);
            for (int k = 0; option->choices && option->choices[k]; k++)
                printf("%s%s", k ? ", " : ": ", option->choices[k]);
            if (has_default(option, settings)) sec_option_append(value, sizeof value, option, settings);
            printf(*value ? " (%s)\n" : "%s\n", value);
        }
    printf("\nThe manual is secant-%s(1).\n", command->name);
}
