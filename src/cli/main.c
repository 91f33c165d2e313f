/* Finds the command, runs it, prints its report and turns the verdict into the exit status. */
#include "cli/command.h"
#include "config.h"
#include "core/text.h"
#include "cpu/cpu.h"
#include "run/common/backends.h"
#include "run/check/isolate.h"
#include "run/train/incident.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

static const sec_command *const commands[] = {&sec_check_command,  &sec_new_command,     &sec_train_command,
                                              &sec_sample_command, &sec_compare_command, &sec_ls_command,
                                              &sec_show_command,   &sec_scan_command,    &sec_diff_command,
                                              &sec_import_command, &sec_nightly_command, &sec_devices_command};

static sec_invocation call;

static void print_usage(void) {
    puts("usage: secant COMMAND [FLAGS] [ARGUMENTS]\n");
    for (int k = 0; k < SEC_COUNT(commands); k++) printf("  %-9s %s\n", commands[k]->name, commands[k]->summary);
    puts("\nsecant COMMAND --help lists a command's flags. The manual is secant(1).\n"
         "Exit status: 0 passed, 1 a finding, 2 could not run, 3 inconclusive.");
}

int sec_find_command(const char *name, const sec_command **command) {
    const sec_command *nearest = commands[0];
    for (int k = 0; k < SEC_COUNT(commands); k++)
        if (sec_edit_distance(name, commands[k]->name) < sec_edit_distance(name, nearest->name)) nearest = commands[k];
    *command = nearest;
    if (strcmp(name, nearest->name) == 0) return 0;
    if (!*name || *name == '-') return SEC_FAIL("a command must come first; secant --help lists them");
    if (sec_edit_distance(name, nearest->name) <= 2)
        return SEC_FAIL("there is no command %s; did you mean %s?", name, nearest->name);
    return SEC_FAIL("there is no command %s; secant --help lists them", name);
}

static void complain(const char *message) {
    fputs("secant: ", stderr);
    sec_print_plain(stderr, message);
    fputc('\n', stderr);
}

static int finish(void) {
    static const int statuses[] = {[SEC_PASS] = 0, [SEC_INCONCLUSIVE] = 3, [SEC_FINDING] = 1, [SEC_ERROR] = 2};
    const sec_verdict verdict = sec_report_verdict(&call.report);
    char message[256];
    if (!call.help) sec_printer_finish(&call.printer);
    const bool is_lost = fflush(stdout) || ferror(stdout);
    SEC_PRINT(message, "cannot write the results: %s", strerror(errno));
    if (verdict == SEC_ERROR || is_lost)
        complain(call.report.error ? call.report.error : is_lost ? message : "out of memory");
    if (sec_stop_signal && verdict != SEC_ERROR) return 128 + sec_stop_signal;
    if (is_lost) return 2;
    return call.exit_zero || call.help ? 0 : statuses[verdict];
}

static void finish_early(const char *message) {
    if (sec_running_plugin_call)
        sec_add_crash(&call.report, sec_running_plugin_call, message, call.command);
    else
        call.report.error = message;
    _exit(finish());
}

/* Jansson passes over some failed allocations, and would then write or read a text with a piece missing. */
static void *allocate_or_finish(size_t size) {
    void *memory = malloc(size);
    if (!memory) finish_early("out of memory");
    return memory;
}

static int run(const char *name, int count, char *const *words) {
    const sec_command *command;
    SEC_TRY(sec_find_command(name, &command));
    char *settings = call.settings = sec_pool_alloc(&call.report.pool, 2, command->size);
    if (!settings) return SEC_FAILED;
    for (int copy = 0; command->defaults && copy < 2; copy++) command->defaults(settings + copy * command->size);
    int status = sec_parse_flags(command, count, words, &call);
    call.help &= !status;
    if (call.help) sec_print_help(command, settings + command->size);
    return status || call.help ? status : command->run(&call);
}

int main(int count, char **words) {
    const char *name = count > 1 ? words[1] : "";
    const bool is_help = strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0;
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_DFL); /* systemd and some interpreters hand it down ignored */
    sec_cpu_start();
    if (strcmp(name, SEC_WORKER_ARGUMENT) == 0) return sec_isolate_serve() ? (complain(sec_message()), 2) : 0;
    if (strcmp(name, "--version") == 0) return puts("secant " PACKAGE_VERSION), 0;
    if (is_help && count == 2) return print_usage(), 0;
    static char command[1 << 15];
    sec_append_environment(command, sizeof command);
    for (int k = 0; k < count; k++)
        if (strcmp(words[k], "--format=json") != 0) sec_append_word(command, sizeof command, words[k]);
    call.command = command;
    call.program = words[0];
    sec_report_init(&call.report, is_help ? words[2] : name);
    sec_printer_open(&call.printer, &call.report, stdout, sec_find_format(count, words));
    sec_catch_faults(finish_early);
    json_set_alloc_funcs(allocate_or_finish, free);
    const int failure = is_help ? run(words[2], 1, (char *[]){"--help"}) : run(name, SEC_MAX(count - 2, 0), words + 2);
    if (failure) sec_report_error(&call.report, sec_message());
    if (failure == SEC_ABSENT) sec_put_text(&call.report.top, "cause", "absent");
    const int status = finish();
    if (call.leave) call.leave(call.report.error ? 2 : 0);
    sec_report_free(&call.report);
    return status;
}
