/* A command: its flags, and a function that turns them into results. A new one is one file, one declaration at the end
 * of this header, and one row in main.c. */
#ifndef SEC_CLI_COMMAND_H
#define SEC_CLI_COMMAND_H

#include "core/option.h"
#include "report/report.h"

/* The exit statuses of secant(1). */
enum {
    SEC_EXIT_PASS = 0,
    SEC_EXIT_FINDING = 1,
    SEC_EXIT_ERROR = 2, /* the command could not go on */
    SEC_EXIT_INCONCLUSIVE = 3,
    SEC_EXIT_SKIP_COMMIT = 125, /* as `git bisect run` takes it */
    SEC_EXIT_SIGNAL_BASE = 128  /* plus the number of the signal that stopped the command, as in a shell */
};

typedef struct sec_command sec_command;

/* One use of a command: its parsed command line, and the report that it fills. */
typedef struct {
    const char *program;                /* how Secant was called */
    const char *command_line;           /* all of it, quoted for a shell, for replays */
    const sec_command *const *commands; /* all that there are, then NULL */

    void *settings;           /* the command's own struct, which its flags fill */
    uint64_t given;           /* a bit for each flag of the command's first table that the user gave */
    sec_words operands;       /* the words that are neither flags nor their values */
    sec_words compiler_flags; /* the words after "--", if the command takes such */

    /* The flags that every command has. */
    int format; /* a sec_report_format */
    bool exit_zero;
    bool help;

    sec_report report;
    sec_printer printer;

    /* If a command sets this, it is called last, with SEC_EXIT_ERROR if the report has an error, and else with 0. */
    void (*before_exit)(int status);

    /* If a command sets this, it is called with the settings when the process has to end at once. */
    void (*on_abort)(const void *settings);

    /* If a command sets this, it gives the exit status in place of the verdict. */
    int (*exit_status_of)(const sec_report *report);
} sec_invocation;

/* A table of flags. The offsets in its rows count from `offset` in the command's settings. */
typedef struct {
    const sec_option *rows;
    size_t offset;
} sec_flags;

enum { SEC_MAX_FLAG_TABLES = 3 };

struct sec_command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    const char *summary;
    int min_operands;
    int max_operands;
    int file_operands;         /* how many of them, from the first, name files that are read */
    bool takes_compiler_flags; /* after "--"; other commands take those words as operands */
    sec_flags flags[SEC_MAX_FLAG_TABLES];
    size_t settings_size;             /* of the settings */
    void (*defaults)(void *settings); /* NULL if they are all zero */
    int (*run)(sec_invocation *invocation);
};

/* Gives the command with that name, from a list that ends with NULL. If there is none, the message suggests one. */
int sec_find_command(const sec_command *const *commands, const char *name, const sec_command **command);

/* Returns a command's settings with their defaults, in the pool; or NULL with a message. */
void *sec_default_settings(const sec_command *command, sec_pool *pool);

/* The flags of every command that reads tensors from files. They fill a sec_read_options. */
extern const sec_option sec_read_flags[];

/* Each of these is defined in the file of its name. */
extern const sec_command sec_check_command;
extern const sec_command sec_compare_command;
extern const sec_command sec_devices_command;
extern const sec_command sec_diff_command;
extern const sec_command sec_import_command;
extern const sec_command sec_ls_command;
extern const sec_command sec_new_command;
extern const sec_command sec_nightly_command;
extern const sec_command sec_sample_command;
extern const sec_command sec_scan_command;
extern const sec_command sec_show_command;
extern const sec_command sec_train_command;

#endif
