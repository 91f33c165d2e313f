/* A command: its flags, and a function that turns them into results. A new one is one file, and one row in main.c. */
#ifndef SEC_CLI_COMMAND_H
#define SEC_CLI_COMMAND_H

#include "core/option.h"
#include "report/report.h"
#include "run/train/training.h"

#include <signal.h>

typedef struct {
    const char *program, *command; /* the second is the whole command line, quoted */
    void *settings;
    uint64_t given;             /* a bit for each row of the command's first table */
    sec_words operands, passed; /* the second are the words after "--", if the command passes them on */
    sec_report report;
    sec_printer printer;
    int format;
    bool exit_zero, help;
    void (*leave)(int status); /* if set, called last: with 2 if the command could not go on, or else 0 */
} sec_invocation;

/* Options whose offsets count from `offset` in the settings. */
typedef struct {
    const sec_option *rows;
    size_t offset;
} sec_flags;

typedef struct {
    const char *name, *operands, *summary;
    int least, most; /* operands */
    bool passes_on;
    sec_flags flags[3];
    size_t size;
    void (*defaults)(void *settings); /* NULL for zeros */
    int (*run)(sec_invocation *call);
} sec_command;

extern const sec_command sec_check_command, sec_new_command, sec_train_command, sec_sample_command, sec_ls_command,
    sec_show_command, sec_import_command, sec_scan_command, sec_diff_command, sec_devices_command, sec_compare_command,
    sec_nightly_command;

/* main.c */
int sec_find_command(const char *name, const sec_command **command);

/* flags.c. The first looks only for --format, so that even a mistake in the other flags is reported in it. */
int sec_find_format(int count, char *const *words);
int sec_parse_flags(const sec_command *command, int count, char *const *words, sec_invocation *call);
void sec_print_help(const sec_command *command, const void *defaults);

/* The options of sec_read_options. */
extern const sec_option sec_read_flags[];

/* train.c: the options of sec_training_flags, and the rest of its fields. */
extern const sec_option sec_training_options[];
void sec_training_take(const sec_invocation *call, sec_training_flags *training);

/* progress.c. The first says whether a line is due; one that `stays` is not drawn over. */
bool sec_progress_begin(bool is_last, bool stays);
void sec_progress_end(bool is_last, bool stays);

/* signals.c. While `on`, SIGINT and SIGTERM only set sec_stop_signal. */
extern volatile sig_atomic_t sec_stop_signal;
void sec_catch_stop(bool on);

/* Has `finish` called with a message if a library crashes or spins on a file, or a plug-in crashes or exits in
 * training. It must not return. */
void sec_catch_faults(void (*finish)(const char *message));

#endif
