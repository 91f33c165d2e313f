/* The run of one entry of a suite: its phases, one after another and each in a process of its own, until one does not
 * pass. No function here waits for a command, so that several entries can run at once. */
#ifndef SEC_RUN_NIGHTLY_ENTRY_RUN_H
#define SEC_RUN_NIGHTLY_ENTRY_RUN_H

#include "core/result.h"
#include "run/nightly/phase.h"

#include <jansson.h>
#include <sys/types.h>

typedef enum { SEC_ENTRY_WAITING, SEC_ENTRY_RUNNING, SEC_ENTRY_DONE } sec_entry_state;

/* Why an entry's run ended. */
typedef enum {
    SEC_ENDED_PASSING,        /* every phase passed */
    SEC_ENDED_BY_RESULT,      /* a result of the latest command did not pass */
    SEC_ENDED_WITHOUT_RESULT, /* the latest command had nothing to judge */
    SEC_ENDED_BY_LOSS,        /* training did not reach the entry's `loss` */
    SEC_ENDED_BY_TIMEOUT,
    SEC_ENDED_BY_CRASH,
    SEC_ENDED_BY_ABSENT_DEVICE,
    SEC_ENDED_BY_BUILD,
    SEC_ENDED_BY_SHORTAGE, /* of memory or of space, which says nothing of the entry */
    SEC_ENDED_BY_ERROR,    /* it could not run for another reason */
    SEC_ENDED_BY_INTERRUPT
} sec_entry_ending;

/* It starts with only its context set. */
typedef struct {
    sec_entry_context context;
    sec_entry_state state;
    double start_time;

    /* Of the latest phase that was started. */
    sec_entry_phase phase;
    sec_phase_command command;
    const char *report_path; /* its standard output */
    const char *log_path;    /* its standard error */
    pid_t pid;               /* 0 while no process runs */
    json_t *report;

    /* Of SEC_PHASE_MAIN; NULL if the run did not get that far. */
    const char *main_command_line; /* for a shell */
    json_t *main_report;

    /* These are set once the state is SEC_ENTRY_DONE. */
    sec_verdict verdict;
    sec_entry_ending ending;
    const json_t *deciding_result; /* with SEC_ENDED_BY_RESULT, the result in `report` that did not pass; else NULL */
    double seconds;
    char message[4096];
} sec_entry_run;

/* Starts the first command of an entry that is waiting. */
void sec_entry_run_start(sec_entry_run *run);

/* Looks whether the command of a running entry has ended or run out of time. If so, starts the next or ends the run. */
void sec_entry_run_poll(sec_entry_run *run);

/* Ends a run with a verdict and a message, and kills its command if one is running. */
void sec_entry_run_end(sec_entry_run *run, sec_verdict verdict, sec_entry_ending ending, const char *format, ...)
    SEC_PRINTF(4);

/* Returns a line with which a shell in any folder repeats what ended the run: the replay command of the deciding result
 * if it has one, and otherwise the latest command. What that writes goes to a new temporary folder. */
const char *sec_entry_run_replay(const sec_entry_run *run);

/* Returns a new object with the results of the entry's own command, by their names, dtypes and devices. */
json_t *sec_entry_run_checks(const sec_entry_run *run);

/* Releases the reports that a run has read. */
void sec_entry_run_free(sec_entry_run *run);

#endif
