/* Two trainers in lock step. A takes a step, and leaves each tensor that its kernels read and write. B then takes the
 * same step: each of its tensors is held against A's and replaced by it. So every op on B gets A's inputs, and a gap
 * between the two is one op's rounding, which the audits of both sides have measured. */
#ifndef SEC_TRAIN_COMPARE_STEP_H
#define SEC_TRAIN_COMPARE_STEP_H

#include "train/instrument/audit.h"
#include "train/trainer.h"

enum { SEC_A, SEC_B };

typedef struct sec_pairing {
    struct sec_side {
        sec_audit audit;
        sec_trainer *trainer;
        struct sec_pairing *pairing;
    } side[2];
    struct sec_meeting *meeting; /* a tensor at one moment of the step */
    int64_t meetings;
    double *slack; /* what the sums over replicas may be off by: for each block's gradient, then for each batch norm */
    double share, resolution; /* of the reduced gradients, over all steps */
    sec_pool pool;            /* of the step */
} sec_pairing;

/* A pairing must stay at its address. */
void sec_pairing_open(sec_pairing *pairing, sec_trainer *a, sec_trainer *b);
void sec_pairing_close(sec_pairing *pairing);

/* SEC_FOUND leaves the incident with the trainer of `side`, if there is one, and otherwise a message. */
int sec_pairing_step(sec_pairing *pairing, int *side);

#endif
