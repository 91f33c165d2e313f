/* Lines of progress on standard error. A terminal gets one line that is redrawn, and a log gets a line now and then. */
#ifndef SEC_CLI_PROGRESS_H
#define SEC_CLI_PROGRESS_H

#include <stdbool.h>

typedef struct {
    bool is_last; /* it is always shown */
    bool is_kept; /* it has figures worth keeping, so a terminal does not draw over it */
} sec_progress_line;

/* Returns whether a line is due. If so, the caller prints its text and calls sec_progress_end. */
bool sec_progress_begin(sec_progress_line line);

/* Ends a line whose text has been printed. */
void sec_progress_end(sec_progress_line line);

bool sec_progress_is_on_terminal(void);

/* Prints a warning that cannot wait for the report. */
void sec_warn(const char *line);

/* On a terminal: shows a line that is not to stay, if one is due. An empty text erases it. */
void sec_progress_show_passing(const char *text);

/* The `on_progress` of sec_read_options. A read shows its progress only once it has taken a while. */
void sec_progress_of_reading(const char *path, double fraction);

#endif
