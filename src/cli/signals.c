/* Stopping on request, and outliving a library that crashes or spins on a damaged file, or a plug-in in training. */
#include "cli/command.h"
#include "core/text.h"
#include "store/file.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

/* Processor time, so that a slow disk is not taken for a hang. */
enum { SPIN_SECONDS = 8, LAST_WORDS_SECONDS = 3 };

volatile sig_atomic_t sec_stop_signal;

static void on_stop(int signal) { sec_stop_signal = signal; }

/* Ctrl-C also ends a tee that the progress goes to, which must not cost the checkpoint. */
void sec_catch_stop(bool on) {
    const struct sigaction action = {.sa_handler = on ? on_stop : SIG_DFL, .sa_flags = SA_RESTART};
    signal(SIGPIPE, on ? SIG_IGN : SIG_DFL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static void (*finish_with)(const char *message);

static void give_up(int signal) { (void)signal, _exit(2); }

/* The heap may be spoilt or locked by now, so the report gets a few seconds and no second chance. */
static void on_fault(int number) {
    static char message[PATH_MAX + 128];
    static bool is_second;
    if (is_second) give_up(number);
    if (!sec_file_at_risk && !sec_running_plugin_call) return signal(number, SIG_DFL), (void)raise(number);
    is_second = true;
    signal(SIGALRM, give_up);
    alarm(LAST_WORDS_SECONDS);
    if (sec_running_plugin_call)
        SEC_PRINT(message, "it crashed with signal %d (%s)", number, strsignal(number));
    else
        SEC_PRINT(message, "cannot read %s: the HDF5 library %s on it, so the file is likely damaged", sec_file_at_risk,
                  number == SIGPROF ? "hung" : "crashed");
    finish_with(message);
}

static void on_exit_call(void) {
    if (sec_running_plugin_call) finish_with("it ended the process");
}

static void on_tick(int number) {
    static unsigned seen, still;
    still = sec_file_at_risk && seen == sec_file_pulse ? still + 1 : 0;
    seen = sec_file_pulse;
    if (still >= SPIN_SECONDS) on_fault(number);
}

void sec_catch_faults(void (*finish)(const char *message)) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    static char stack[1 << 18];
    finish_with = finish;
    atexit(on_exit_call);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (int k = 0; k < SEC_COUNT(faults); k++)
        sigaction(faults[k], &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK | SA_NODEFER}, NULL);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{1, 0}, {1, 0}}, NULL);
}
