/* Compares two trainers in lock step. A takes a step, and each tensor that its kernels read and write is recorded. B
 * then takes the same step, and each of its tensors is measured against A's and replaced by it. So every op on B gets
 * A's inputs, and a difference between the two is one op's rounding, which the audits of both sides have measured. */
#ifndef SEC_TRAIN_COMPARE_STEP_H
#define SEC_TRAIN_COMPARE_STEP_H

#include "train/paired_tensors.h"
#include "train/trainer.h"

typedef enum { SEC_SIDE_A, SEC_SIDE_B, SEC_SIDES } sec_side;

typedef struct {
    sec_trainer *trainer[SEC_SIDES];
    sec_audit audit[SEC_SIDES]; /* their tallies tell of each kernel, over all steps */
    sec_paired_tensors pairs;   /* of the latest step */

    /* Of the reduced gradients, which are the parameters' gradients summed over the replicas, over all steps. */
    double bound_fraction; /* the largest fraction of a bound that a difference used */
    double resolution; /* the smallest bound, relative to its gradient; infinite while the sides have not differed */
} sec_step_comparison;

/* Starts a comparison of two trainers that have the same weights, and that must outlive its steps. */
void sec_step_comparison_open(sec_step_comparison *comparison, sec_trainer *a, sec_trainer *b);

/* Releases a comparison. Does nothing to one that is all zero. */
void sec_step_comparison_close(sec_step_comparison *comparison);

/* Takes a step on both sides. On SEC_FOUND it gives the side that is at fault, whose trainer has the incident if there
 * is one. Otherwise the message says what happened. */
int sec_compare_step(sec_step_comparison *comparison, sec_side *faulty_side);

#endif
