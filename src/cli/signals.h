/* Stopping cleanly on request, and still printing a report when other people's code brings the process down. */
#ifndef SEC_CLI_SIGNALS_H
#define SEC_CLI_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* The number of the signal that has asked the command to stop, or 0. */
extern volatile sig_atomic_t sec_stop_signal;

/* Sets whether SIGINT, SIGTERM, SIGHUP, SIGUSR1 and SIGXCPU only set sec_stop_signal, instead of ending the process. A
 * second signal ends it in any case. */
void sec_catch_stop(bool is_caught);

/* Has `report_and_exit` called with a message if the HDF5 library crashes or loops forever on a damaged file, or if a
 * plug-in crashes or exits during training. That function must not return. */
void sec_catch_faults(void (*report_and_exit)(const char *message));

#endif
