/* The command's signal handlers. */
#include "cli/signals.h"

#include "cli/command.h"
#include "core/clock.h"
#include "core/shortage.h"
#include "core/text.h"
#include "store/file.h"
#include "train/instrument/plugin_adapter.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    /* The HDF5 library has hung after this long without progress. It is processor time, so that a slow disk is not
     * taken for a hang. */
    HANG_SECONDS = 8,

    /* After a fault the heap may be corrupt or locked, so printing the report gets this long, and only one try. */
    REPORT_SECONDS = 3
};

volatile sig_atomic_t sec_stop_signal;

static void (*fault_reporter)(const char *message);

/* `timeout` and a closing terminal each send their signal twice, so two that come this close together are one. */
static const double SAME_REQUEST_SECONDS = 0.02;

/* The kernel repeats SIGXCPU every second, until the hard limit ends the process. */
static void on_stop(int signal_number) {
    static double first_time;
    if (!sec_stop_signal) {
        first_time = sec_now();
        sec_stop_signal = signal_number;
    } else if (signal_number != SIGXCPU && sec_now() - first_time > SAME_REQUEST_SECONDS) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
}

/* Under nohup, a hang-up is not meant for this process. */
static bool is_to_stay_ignored(int signal_number) {
    struct sigaction present;
    return signal_number == SIGHUP && sigaction(SIGHUP, NULL, &present) == 0 && present.sa_handler == SIG_IGN;
}

void sec_catch_stop(bool is_caught) {
    static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGXCPU};

    /* Ctrl-C also ends a `tee` that the progress goes to. The broken pipe must not cost the checkpoint. */
    signal(SIGPIPE, is_caught ? SIG_IGN : SIG_DFL);

    struct sigaction action = {.sa_handler = is_caught ? on_stop : SIG_DFL, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    for (int k = 0; k < SEC_COUNT(stop_signals); k++)
        if (!is_to_stay_ignored(stop_signals[k])) sigaction(stop_signals[k], &action, NULL);
}

static void exit_without_report(int signal_number) {
    static const char message[] = "secant: out of memory\n";
    (void)signal_number;

    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it only loads an atomic */
    if (sec_shortages() > 0) (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(SEC_EXIT_ERROR);
}

/* Handles a crash, or with SIGPROF a hang. */
static void on_fault(int signal_number) {
    static char message[PATH_MAX + 128];
    static bool is_reporting;
    if (is_reporting) exit_without_report(signal_number);

    /* A fault in Secant's own code takes its usual course. */
    if (!sec_file_at_risk && !sec_running_plugin_call && sec_shortages() == 0) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
        return;
    }

    is_reporting = true;
    signal(SIGALRM, exit_without_report);
    alarm(REPORT_SECONDS);

    if (sec_shortages() > 0) {
        SEC_PRINT(message, "out of memory");
    } else if (sec_running_plugin_call) {
        SEC_PRINT(message, "it crashed with signal %d (%s)", signal_number, strsignal(signal_number));
    } else {
        SEC_PRINT(message, "cannot read %s: the HDF5 library %s on it, so the file is likely damaged", sec_file_at_risk,
                  signal_number == SIGPROF ? "hung" : "crashed");
    }
    fault_reporter(message);
}

static void on_exit_called(void) {
    if (sec_shortages() > 0) fault_reporter("out of memory");
    if (sec_running_plugin_call) fault_reporter("it ended the process");
}

/* Runs after each second of processor time, and looks whether the HDF5 library has made progress. */
static void on_tick(int signal_number) {
    static unsigned last_pulse;
    static unsigned stalled_seconds;

    const bool is_stalled = sec_file_at_risk && sec_file_progress == last_pulse;
    stalled_seconds = is_stalled ? stalled_seconds + 1 : 0;
    last_pulse = sec_file_progress;
    if (stalled_seconds >= HANG_SECONDS) on_fault(signal_number);
}

static void catch_crashes(void) {
    static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

    /* The handler has a stack of its own, since the crash may be a stack overflow. */
    static char handler_stack[1 << 18];
    const stack_t stack = {.ss_sp = handler_stack, .ss_size = sizeof handler_stack};
    sigaltstack(&stack, NULL);

    const struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_ONSTACK | SA_NODEFER};
    for (int k = 0; k < SEC_COUNT(crash_signals); k++) sigaction(crash_signals[k], &action, NULL);
}

static void catch_hangs(void) {
    const struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    sigaction(SIGPROF, &action, NULL);

    const struct itimerval every_second = {.it_interval.tv_sec = 1, .it_value.tv_sec = 1};
    setitimer(ITIMER_PROF, &every_second, NULL);
}

void sec_catch_faults(void (*report_and_exit)(const char *message)) {
    fault_reporter = report_and_exit;
    atexit(on_exit_called);
    catch_crashes();
    catch_hangs();
}
