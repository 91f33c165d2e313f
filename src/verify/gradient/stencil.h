/* Finite differences along one input: a slope and an error bar for every output element, held against backward. */
#ifndef SEC_VERIFY_GRADIENT_STENCIL_H
#define SEC_VERIFY_GRADIENT_STENCIL_H

#include "verify/exec/case_run.h"

enum { SEC_MAX_DIRECTIONS = 8, SEC_SCORE_LIMIT = 6 };

/* Element i of [first, end) steps by up to h max(|x[i]|, floor), with a random sign or that of signs[i]. */
typedef struct {
    double h, floor;
    int64_t first, end;
    const double *signs;
    bool keeps_ties; /* equal elements take equal steps */
} sec_reach;

/* A few directions whose error bars are pooled. */
typedef struct {
    sec_reach reach;
    int directions;
    int64_t first, end; /* the output elements that get an upstream gradient */
    bool generous;      /* allow for all that honest code may do, as a failure must */
} sec_batch;

typedef struct {
    double score;       /* the RMS gap, in deviations */
    double signal;      /* the same for a gradient of zero */
    double coverage;    /* the share of outputs that had weight */
    double scale, rest; /* the factor that best explains backward's answer, and the score that it leaves */
    bool is_blinded;    /* a sharper reading saw a slope, so a signal of zero does not mean that there is none */
} sec_reading;

/* The outputs that have gradients lie end to end in arrays of length m. */
typedef struct {
    sec_case_run *trial;
    sec_harness reference, *rig; /* `rig` gives the slopes: the kernel, or the reference of one that rounds coarsely */
    int64_t m, offset[SEC_MAX_TENSORS + 1];
    double *y, *level, *probed, cap;        /* the outputs, and the sizes at which they are rounded */
    double *up, *down, *odd, *even, *range; /* a stencil's scratch */
    double *slope[SEC_MAX_DIRECTIONS + 1], *bar[SEC_MAX_DIRECTIONS + 1], *pooled;
    double *v;   /* the latest upstream gradient */
    double unit; /* a typical bar, which v turns into 1 */
    int k;       /* the input */
    int64_t n;
    double eps; /* its rounding in `rig` */
    double *step, *moved, *g, *other, *wobble;
    double *unrest; /* the mean square of a batch's wobbles so far */
    uint64_t draws;
    bool seems_flat; /* by a reading of this input */
    sec_pool pool;
} sec_slopes;

int sec_slopes_open(sec_slopes *s, sec_case_run *trial);
void sec_slopes_close(sec_slopes *s);
void sec_slopes_select(sec_slopes *s, int k);

/* The step that suits a smooth function of ordinary numbers. */
double sec_slopes_first_step(const sec_slopes *s);

/* Puts a direction in s->step. */
void sec_slopes_aim(sec_slopes *s, const sec_reach *reach, uint64_t key);

/* The outputs at a multiple of s->step; NaN if the kernel refuses that point. */
int sec_slopes_evaluate(sec_slopes *s, double multiple, double *y);

/* Differences along `scale` times s->step. A bar is 0 where the output did not move, and infinite where it is not
 * smooth; with `strict`, also where it is far noisier than rounding explains. */
int sec_slopes_stencil(sec_slopes *s, double scale, const double *level, bool strict, double *slope, double *bar);

/* The rounding of output k in the rig that gives the slopes. */
double sec_slopes_eps(const sec_slopes *s, int k);

/* The kernel's gradient at x, for the upstream gradient s->v. */
int sec_slopes_backward(sec_slopes *s, const double *x, double *g);

/* The same for `gain` times s->v, divided by the gain, so that it rounds anew; NaN if the kernel refuses x. */
int sec_slopes_backward_scaled(sec_slopes *s, const double *x, double gain, double *g);

/* The median of a sample of the sizes that are finite and not zero; 0 if there are none. */
double sec_typical(const double *x, int64_t count);

/* weigh.c. The second judges the same slopes again with one output seeded alone. */
int sec_slopes_read(sec_slopes *s, const sec_batch *batch, sec_reading *reading);
int sec_slopes_reread(sec_slopes *s, const sec_batch *batch, sec_reading *reading);

/* flat.c: whether a gradient in which differences found no slope is rightly zero. */
int sec_slopes_is_flat(sec_slopes *s, bool *is_flat);

/* locate.c: turns a batch that failed into a finding. */
int sec_slopes_accuse(sec_slopes *s, const sec_batch *batch, const sec_reading *reading);

#endif
