/* Keeps what a plug-in and its libraries print to standard error while they load. If they end the worker, that text is
 * the only account of the cause. A log is the descriptor of a file in memory, which workers inherit; 0 stands for no
 * log, and every function accepts it. */
#ifndef SEC_RUN_CHECK_LOAD_LOG_H
#define SEC_RUN_CHECK_LOAD_LOG_H

#include <stddef.h>

/* In the command: returns a new log, or 0 if there can be none. */
int sec_load_log_open(void);

void sec_load_log_close(int log);

/* In the worker: empties the log, and sends standard error to it. Returns what sec_load_log_end needs to undo that. */
int sec_load_log_begin(int log);

/* In the worker: restores standard error, and prints there what the log has caught. */
void sec_load_log_end(int log, int standard_error);

/* In the command: appends the first line of the log that has any words. */
void sec_load_log_cause(int log, char *text, size_t size);

#endif
