/* Finds the command, runs it, prints its report, and turns the verdict into the exit status. */
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/signals.h"
#include "config.h"
#include "core/shortage.h"
#include "core/text.h"
#include "cpu/cpu.h"
#include "run/check/serve.h"
#include "run/common/backends.h"
#include "run/train/incident.h"
#include "store/record.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

/* In the order of the usage text. */
static const sec_command *const commands[] = {
    &sec_check_command,
    &sec_new_command,
    &sec_train_command,
    &sec_sample_command,
    &sec_compare_command,
    &sec_ls_command,
    &sec_show_command,
    &sec_scan_command,
    &sec_diff_command,
    &sec_import_command,
    &sec_nightly_command,
    &sec_devices_command,
    NULL,
};

/* It is static so that the report can still be printed from a signal handler. */
static sec_invocation invocation = {.commands = commands};

static void print_usage(void) {
    puts("usage: secant COMMAND [FLAGS] [ARGUMENTS]\n");
    for (int k = 0; commands[k]; k++) printf("  %-9s %s\n", commands[k]->name, commands[k]->summary);
    puts("\nsecant COMMAND --help lists a command's flags. The manual is secant(1).\n"
         "Exit status: 0 passed, 1 a finding, 2 could not run, 3 inconclusive.");
}

static void print_error(const char *message) {
    fputs("secant: ", stderr);
    sec_print_plain(stderr, message);
    fputc('\n', stderr);
}

static int exit_status_of(sec_verdict verdict) {
    switch (verdict) {
    case SEC_FINDING: return SEC_EXIT_FINDING;
    case SEC_ERROR: return SEC_EXIT_ERROR;
    case SEC_INCONCLUSIVE: return SEC_EXIT_INCONCLUSIVE;
    default: return SEC_EXIT_PASS;
    }
}

/* After a failed allocation nothing is certain, and another message than this one is likely to mislead. */
static void blame_shortage(void) {
    const char *error = invocation.report.error;
    if (!error || !strstr(error, "out of memory")) invocation.report.error = "out of memory";
}

/* Prints the rest of the report, and any error. Returns the exit status. */
static int finish_report(void) {
    if (sec_shortages() > 0) blame_shortage();
    if (invocation.report.error && strstr(invocation.report.error, "out of memory"))
        sec_put_text(&invocation.report.top, "cause", "memory");

    const sec_verdict verdict = sec_report_verdict(&invocation.report);
    if (!invocation.help) sec_printer_finish(&invocation.printer);

    const bool is_output_lost = fflush(stdout) != 0 || ferror(stdout);
    if (sec_shortages() > 0) blame_shortage();
    if (invocation.report.error) {
        print_error(invocation.report.error);
    } else if (is_output_lost) {
        char message[256];
        SEC_PRINT(message, "cannot write the results: %s", strerror(errno));
        print_error(message);
    } else if (verdict == SEC_ERROR) {
        print_error("out of memory");
    }

    if (sec_stop_signal && verdict != SEC_ERROR) return SEC_EXIT_SIGNAL_BASE + sec_stop_signal;
    if (invocation.exit_status_of) return invocation.exit_status_of(&invocation.report);
    if (is_output_lost || (sec_shortages() > 0 && !invocation.exit_zero)) return SEC_EXIT_ERROR;
    if (invocation.exit_zero || invocation.help) return SEC_EXIT_PASS;
    return exit_status_of(verdict);
}

/* Reports why the command cannot go on, and ends the process. A plug-in that was being called is blamed for it. */
static void report_and_exit(const char *message) {
    if (invocation.on_abort) invocation.on_abort(invocation.settings);

    if (sec_running_plugin_call && sec_shortages() == 0) {
        sec_add_crash(&invocation.report, sec_running_plugin_call, message, invocation.command_line);
    } else {
        invocation.report.error = message;
    }
    _exit(finish_report());
}

/* Jansson ignores some failed allocations, and would then write or read a text with a piece missing. */
static void *allocate_or_exit(size_t size) {
    void *memory = malloc(size);
    if (!memory) report_and_exit("out of memory");
    return memory;
}

static int print_command_help(const sec_command *command) {
    const void *defaults = sec_default_settings(command, &invocation.report.pool);
    if (!defaults) return SEC_FAILED;

    sec_print_help(command, defaults);
    return 0;
}

/* Runs a command, given the words after its name. */
static int run_command(const char *name, int count, char *const *words) {
    const sec_command *command;
    SEC_TRY(sec_find_command(commands, name, &command));

    const int status = sec_parse_flags(command, count, words, &invocation);
    if (status) {
        invocation.help = false; /* the mistake is reported instead */
        return status;
    }
    return invocation.help ? print_command_help(command) : command->run(&invocation);
}

/* Returns the command line for replays. It leaves out the --format=json that a nightly run adds. */
static const char *quote_command_line(int count, char *const *words) {
    static char line[1 << 15];
    sec_append_environment(line, sizeof line);
    for (int k = 0; k < count; k++)
        if (strcmp(words[k], "--format=json") != 0) sec_append_word(line, sizeof line, words[k]);
    return line;
}

/* Sets up the invocation and its report from the whole command line. */
static void begin_report(const char *command_name, int count, char *const *words) {
    invocation.program = words[0];
    invocation.command_line = quote_command_line(count, words);
    sec_report_init(&invocation.report, command_name);
    sec_printer_open(&invocation.printer, &invocation.report, stdout, sec_find_format(count, words));

    sec_catch_faults(report_and_exit);
    json_set_alloc_funcs(allocate_or_exit, free);
}

/* Ends the invocation of a command that returned `status`. Returns the exit status. */
static int end_report(int status) {
    if (status) sec_report_error(&invocation.report, sec_message());
    if (status == SEC_ABSENT) sec_put_text(&invocation.report.top, "cause", "absent");

    const int exit_status = finish_report();
    if (invocation.before_exit) invocation.before_exit(invocation.report.error ? SEC_EXIT_ERROR : SEC_EXIT_PASS);
    sec_report_free(&invocation.report);
    return exit_status;
}

/* Ends a process that serves another one, and so prints no report. */
static int end_service(int status) {
    if (status == 0) return SEC_EXIT_PASS;

    print_error(sec_message());
    return SEC_EXIT_ERROR;
}

int main(int count, char **words) {
    signal(SIGXFSZ, SIG_IGN); /* so that a file which is too large is an error with a message */
    signal(SIGPIPE, SIG_DFL); /* systemd and some interpreters hand it down ignored */
    sec_cpu_start();

    const char *first = count > 1 ? words[1] : "";
    if (strcmp(first, SEC_WORKER_ARGUMENT) == 0) return end_service(sec_serve_as_worker());
    if (strcmp(first, "--write-record") == 0 && count == 3) return end_service(sec_write_record(stdin, words[2]));
    if (strcmp(first, "--read-record") == 0 && count == 3) return end_service(sec_read_record(words[2], stdout));
    if (strcmp(first, "--version") == 0) {
        puts("secant " PACKAGE_VERSION);
        return SEC_EXIT_PASS;
    }

    const bool asks_for_help = strcmp(first, "help") == 0 || strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0;
    if (asks_for_help && count == 2) {
        print_usage();
        return SEC_EXIT_PASS;
    }

    /* "secant help COMMAND" stands for "secant COMMAND --help". */
    char *help_flag = "--help";
    const char *name = asks_for_help ? words[2] : first;
    begin_report(name, count, words);
    const int status =
        asks_for_help ? run_command(name, 1, &help_flag) : run_command(name, SEC_MAX(count - 2, 0), words + 2);
    const int exit_status = end_report(status);

    /* HDF5 may crash as it cleans up after a failed allocation. */
    if (sec_shortages() > 0) _exit(exit_status);
    return exit_status;
}
