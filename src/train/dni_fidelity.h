/* Fidelity is how closely the gradient that a step uses, with any synthetic gradients, follows the full gradient of
 * backpropagation through time. A probe measures that at one step, and does the same for plain truncation. */
#ifndef SEC_TRAIN_DNI_FIDELITY_H
#define SEC_TRAIN_DNI_FIDELITY_H

#include <stdint.h>

struct sec_trainer_state;

/* How like the full gradient another gradient is. All three are 1 if they are the same. */
typedef struct {
    double cosine;
    double norm_ratio;     /* its norm over that of the full gradient */
    double sign_agreement; /* the fraction of the full gradient's nonzero elements whose sign it has */
} sec_gradient_similarity;

/* Sums over some probes, or their means. */
typedef struct {
    int64_t probes;
    sec_gradient_similarity used;      /* of the gradient that training used */
    sec_gradient_similarity truncated; /* of the gradient that stops at the end of the window */
} sec_fidelity;

/* It starts as {0}. */
typedef struct {
    sec_fidelity sums;
    struct sec_fidelity_probe *probe; /* made when first needed */
} sec_fidelity_meter;

/* Computes the full and the truncated gradient for the window that has been loaded, before the step is taken. */
int sec_fidelity_before_step(sec_fidelity_meter *meter, struct sec_trainer_state *state);

/* Compares the gradient of the step that has just been taken with those, and adds to the sums. */
int sec_fidelity_after_step(sec_fidelity_meter *meter, struct sec_trainer_state *state);

/* Releases a meter, before the trainer's state is closed. */
void sec_fidelity_meter_close(sec_fidelity_meter *meter);

/* Returns the means of the probes that were made between two readings of the sums. They are 0 if there were none. */
sec_fidelity sec_fidelity_means(const sec_fidelity *sums, const sec_fidelity *earlier_sums);

#endif
