/* A trainer trains one model, on one window of data in each step. Under MPI each rank has its own, and every rank must
 * make the same calls. The headers beside this one validate, save, restore, profile and compare trainers. */
#ifndef SEC_TRAIN_TRAINER_H
#define SEC_TRAIN_TRAINER_H

#include "train/dni_fidelity.h"
#include "train/instrument/audit.h"
#include "train/instrument/plugin_set.h"
#include "train/model/config.h"
#include "train/state/ranks.h"

typedef struct sec_trainer sec_trainer;

/* Makes a trainer that stands at step 0, with fresh weights. `ranks` and `plugins` may be NULL, and the plug-ins must
 * outlive the trainer. On failure it gives NULL. */
int sec_trainer_open(sec_trainer **trainer, const sec_config *config, const sec_backend *const *backends,
                     const sec_ranks *ranks, const sec_plugin_set *plugins);

/* Releases a trainer, and leaves the message as it is. Does nothing to NULL. */
void sec_trainer_close(sec_trainer *trainer);

/* Takes a step, some of whose work may still be under way on return. Returns SEC_FOUND if a loss, a gradient or an
 * update is not finite, or if a kernel fails. */
int sec_trainer_step(sec_trainer *trainer);

/* Waits for all work, so that the weights and the losses are those after the steps so far. It can return SEC_FOUND for
 * the latest step. */
int sec_trainer_synchronize(sec_trainer *trainer);

/* Takes a step between two synchronizations, and shows each of its calls to `hook`, unless that is NULL. */
int sec_trainer_whole_step(sec_trainer *trainer, const sec_call_hook *hook);

/* Takes a whole step, and judges each of its calls. Returns SEC_FOUND also if a call of any rank is wrong. The audit
 * must not be cleared or closed while the trainer's incident is in use. */
int sec_trainer_audited_step(sec_trainer *trainer, sec_audit *audit);

/* Asks that all ranks stop after the next step. */
void sec_trainer_request_stop(sec_trainer *trainer);

/* What a trainer works with. The pointers last as long as it does. */
typedef struct {
    const sec_config *config; /* with the dtype and the threads filled in */
    const sec_dataset *data;
    const sec_device *device; /* the first of its devices */
    int devices;
    int rank;
    int replicas;   /* in this rank */
    int lstm_calls; /* of each layer in a window */
} sec_trainer_setup;

/* Returns what a trainer works with. */
sec_trainer_setup sec_trainer_setup_of(const sec_trainer *trainer);

/* Returns the number of steps that have been taken. */
int64_t sec_trainer_steps(const sec_trainer *trainer);

/* Returns whether some rank had requested a stop before the latest step. */
bool sec_trainer_must_stop(const sec_trainer *trainer);

/* The mean loss of each step from the first on. That of the latest step is missing while it is still under way,
 * and stays so if it is not finite. */
typedef struct {
    const double *values; /* valid until the next step */
    int64_t count;
} sec_loss_history;

/* Returns the losses so far. */
sec_loss_history sec_trainer_losses(const sec_trainer *trainer);

/* Returns the mean of the latest losses, or NaN if there are none yet. */
double sec_trainer_recent_loss(const sec_trainer *trainer);

/* Returns the sums over all probes of fidelity so far. */
sec_fidelity sec_trainer_fidelity(const sec_trainer *trainer);

/* Returns the call that is to blame for the latest SEC_FOUND, or NULL if none is known. */
const sec_incident *sec_trainer_incident(const sec_trainer *trainer);

/* Returns whether the latest SEC_FOUND was for a kernel that failed, as opposed to one that gave wrong values. */
bool sec_trainer_has_crashed(const sec_trainer *trainer);

/* Returns the state behind a trainer. This is for src/train and its tests, which alone include train/state/state.h. */
struct sec_trainer_state *sec_trainer_state_of(sec_trainer *trainer);

#endif
