/* The stencil: from a function's values at seven points along a line, the slope of each of its outputs along that line,
 * with an error bar. It is arithmetic only, and knows nothing of kernels. */
#ifndef SEC_VERIFY_GRADIENT_STENCIL_H
#define SEC_VERIFY_GRADIENT_STENCIL_H

#include "core/pool.h"
#include "verify/compare/precision.h"

#include <math.h>

/* The elements of one output tensor, within the vector of all outputs. */
typedef struct {
    int64_t first;
    int64_t end;
    sec_precision precision; /* with which the function computes them */
} sec_output_range;

/* The outputs of a function, end to end, at the point where slopes are wanted. */
typedef struct {
    int64_t count;
    double *values;
    sec_output_range *range;
    int ranges;
} sec_outputs;

typedef enum {
    SEC_OUTPUT_SMOOTH,   /* it has a slope, and a finite error bar */
    SEC_OUTPUT_CONSTANT, /* it has the same value at all seven points; its error bar is 0 */
    SEC_OUTPUT_ROUGH     /* a kink, a jump, noise or a NaN leaves it with no slope; its error bar is infinite */
} sec_output_state;

/* Each array has an element for each output. A slope is the change of the output over one step. */
typedef struct {
    double *slope;
    double *error_bar;
    uint8_t *state; /* a sec_output_state */
} sec_slopes;

int sec_slopes_allocate(sec_slopes *slopes, int64_t outputs, sec_pool *pool);

static inline void sec_mark_rough(const sec_slopes *slopes, int64_t output) {
    slopes->state[output] = SEC_OUTPUT_ROUGH;
    slopes->error_bar[output] = INFINITY;
}

/* A function along a line. `evaluate` gives its outputs at a multiple of the step from the centre. */
typedef struct {
    int (*evaluate)(void *context, double multiple, double *outputs);
    void *context;
} sec_line;

typedef struct {
    double step_factor;           /* the points are this many of the line's steps apart */
    const double *rounding_scale; /* of each output; see checks/rounding_scale.h */
    bool is_strict;               /* an output that is far noisier than rounding is rough, even beside a large slope */
} sec_stencil_options;

/* The stencil's working memory, with an element for each output. */
typedef struct {
    const sec_outputs *centre;
    double *above;
    double *below;
    double *second_difference;
    double *fifth_difference;
    double *sixth_difference;
    double *largest_change;
} sec_stencil;

/* Returns the roughness of an output along the latest line, whether or not that left it a slope. */
double sec_stencil_roughness(const sec_stencil *stencil, int64_t output);

int sec_stencil_open(sec_stencil *stencil, const sec_outputs *centre, sec_pool *pool);

/* Evaluates a line at six points around its centre, and fills in the slopes. */
int sec_stencil_apply(const sec_stencil *stencil, const sec_line *line, const sec_stencil_options *options,
                      const sec_slopes *slopes);

#endif
