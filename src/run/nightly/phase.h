/* The commands that an entry of a suite stands for. Most entries have only their own, and some keys add others. */
#ifndef SEC_RUN_NIGHTLY_PHASE_H
#define SEC_RUN_NIGHTLY_PHASE_H

#include "run/nightly/suite.h"

/* Each phase is one command. They run in this order. */
typedef enum {
    SEC_PHASE_REQUIRES,     /* for the key `requires`: opens the devices */
    SEC_PHASE_BUILD,        /* the command of the key `build` */
    SEC_PHASE_MAIN,         /* the command of the key `run` */
    SEC_PHASE_DIFF_GOLDEN,  /* for `golden`: compares the trained model with that checkpoint */
    SEC_PHASE_TRAIN_PARTLY, /* for `resume`: trains again, and stops at that step */
    SEC_PHASE_RESUME,       /* for `resume`: trains from there to the end */
    SEC_PHASE_DIFF_RESUMED, /* for `resume`: compares the resumed model with that of SEC_PHASE_MAIN */
    SEC_PHASE_COUNT
} sec_entry_phase;

/* All that an entry's commands are made from. The paths are absolute. */
typedef struct {
    const sec_suite_entry *entry;
    const char *program;      /* Secant itself */
    const char *suite_folder; /* where the commands run */
    const char *run_folder;   /* that of the whole nightly run, for which $OUT stands */
    const char *entry_folder; /* for this entry's logs and tensors */
    uint64_t seed;
    bool is_built;      /* by another entry, with the same command */
    bool is_repetition; /* with another seed, so that it writes only to its own folder */
    sec_pool *pool;     /* for the texts that the functions below return, which mark it as failed if memory runs out */
} sec_entry_context;

/* Whether an entry has this phase. */
bool sec_phase_applies(const sec_entry_context *context, sec_entry_phase phase);

/* Whether an entry's command is given the context's seed. */
bool sec_phase_uses_seed(const sec_suite_entry *entry);

bool sec_runs_pytest(const sec_suite_entry *entry);

/* A command, starting with its program. */
typedef struct {
    sec_words words;
    bool *is_output; /* for each word: it names a file that is written */
} sec_phase_command;

/* Gives the command of a phase, with the files that its globs match now. */
int sec_build_phase_command(const sec_entry_context *context, sec_entry_phase phase, sec_phase_command *command);

/* Returns the path of a file for the output of a phase, such as FOLDER/run.log for the suffix "log". */
const char *sec_phase_output_path(const sec_entry_context *context, sec_entry_phase phase, const char *suffix);

/* Deletes the checkpoints that the phases wrote only in order to compare them. */
void sec_phase_remove_checkpoints(const sec_entry_context *context);

#endif
