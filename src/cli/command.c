/* What commands share: finding one by name, their default settings, and the flags for reading files. */
#include "cli/command.h"

#include "core/text.h"
#include "store/file.h"

/* An unknown name that is this close to a command's gets a "did you mean". */
enum { MAX_TYPO_EDITS = 2 };

const sec_option sec_read_flags[] = {
    {
        .name = "follow",
        .help = "read external links, external storage and virtual datasets",
        .kind = SEC_SWITCH,
        .offset = offsetof(sec_read_options, follow),
    },
    {
        .name = "opaque",
        .value = "T",
        .help = "the type of raw elements whose file does not record it, such as bf16",
        .kind = SEC_WORD,
        .offset = offsetof(sec_read_options, opaque),
    },
    {0},
};

int sec_find_command(const sec_command *const *commands, const char *name, const sec_command **command) {
    const sec_command *nearest = commands[0];
    for (int k = 1; commands[k]; k++)
        if (sec_edit_distance(name, commands[k]->name) < sec_edit_distance(name, nearest->name)) nearest = commands[k];

    if (strcmp(name, nearest->name) == 0) {
        *command = nearest;
        return 0;
    }

    if (!*name || *name == '-') return SEC_FAIL("a command must come first; secant --help lists them");
    if (sec_edit_distance(name, nearest->name) <= MAX_TYPO_EDITS)
        return SEC_FAIL("there is no command %s; did you mean %s?", name, nearest->name);
    return SEC_FAIL("there is no command %s; secant --help lists them", name);
}

void *sec_default_settings(const sec_command *command, sec_pool *pool) {
    void *settings = sec_pool_alloc(pool, 1, command->settings_size);
    if (settings && command->defaults) command->defaults(settings);
    return settings;
}
