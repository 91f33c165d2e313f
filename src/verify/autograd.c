#include "verify/autograd.h"

#include "core/compare.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"
#include "verify/gradient/gradcheck.h"

#include <float.h>

/* Keeps these random numbers apart from those of the tensors and of the other checks. */
enum { RANDOM_STREAM = 998 };

/* The reference as a kernel of its own, in f64, at the arguments of a case. */
typedef struct {
    sec_subject subject;
    sec_case test_case;
    sec_case_result result;
    sec_case_run run;

    sec_arrays above; /* the arguments and outputs at either side of the case's inputs */
    sec_arrays below;
} reference_run;

static int open_reference_run(reference_run *reference, const sec_case_run *run) {
    SEC_TRY(sec_subject_of_reference(&reference->subject, run->subject));
    reference->subject.given = run->values;
    reference->test_case = (sec_case){.seed = run->test_case->seed};
    memcpy(reference->test_case.dim, run->test_case->dim, sizeof reference->test_case.dim);
    memcpy(reference->test_case.attribute, run->test_case->attribute, sizeof reference->test_case.attribute);

    sec_case_run *own = &reference->run;
    SEC_TRY(sec_case_run_open(own, &reference->subject, &reference->test_case, &reference->result));
    SEC_EACH (argument, own->arguments) sec_set_array(&own->values, argument, sec_array(&run->values, argument));
    SEC_TRY(sec_allocate_arrays(&reference->above, own->out, &own->pool));
    SEC_TRY(sec_allocate_arrays(&reference->below, own->out, &own->pool));

    const secant_kernel *kernel = &reference->subject.kernel;
    SEC_TRY(sec_harness_open(&own->harness, &reference->subject, kernel, &reference->test_case, &reference->result));
    return sec_harness_run(&own->harness, &own->values, &own->values);
}

/* The two sides of  backward(v) . d = v . (y(x + d) - y(x - d)) / 2,  and the squared norms of their terms. */
typedef struct {
    double from_backward;
    double from_outputs;
    double squared_gradient_terms;
    double squared_output_terms;
} central_difference;

typedef struct {
    uint64_t key;
    bool keeps_ties; /* equal magnitudes stay equal */
} random_direction;

static double draw(random_direction direction, int64_t position, double value) {
    if (!direction.keeps_ties) return sec_jitter(direction.key, (uint64_t)position);
    return sec_jitter(direction.key, sec_hash_of_value(fabs(value))) * (value < 0 ? -1 : 1);
}

/* Runs the reference with one input moved to one side, and adds half of  backward(v) . d. */
static int run_at_side(reference_run *reference, const sec_operand *din, random_direction direction, double side,
                       double *moved, central_difference *difference) {
    sec_case_run *run = &reference->run;
    const double *x = run->values.in[din->index];
    const double *gradient = sec_array(&run->values, din);
    const double typical = sec_typical_magnitude(x, din->count);
    const double least_magnitude = typical > 0 ? typical : 1;

    for (int64_t i = 0; i < din->count; i++) {
        const double step = SEC_AUTOGRAD_STEP * fmax(fabs(x[i]), least_magnitude) * draw(direction, i, x[i]);
        moved[i] = isfinite(x[i]) ? x[i] + side * step : x[i];
        if (!isfinite(x[i])) continue;

        const double term = gradient[i] * (moved[i] - x[i]) * side;
        difference->from_backward += term / 2;
        difference->squared_gradient_terms += term * term / 2;
    }

    sec_arrays arguments = run->values;
    arguments.in[din->index] = moved;
    return sec_harness_run(&run->harness, &arguments, side > 0 ? &reference->above : &reference->below);
}

static void add_outputs_side(const reference_run *reference, central_difference *difference) {
    SEC_EACH (dout, reference->run.dout) {
        const double *upstream = sec_array(&reference->run.values, dout);
        const double *above = reference->above.out[dout->index];
        const double *below = reference->below.out[dout->index];

        for (int64_t j = 0; j < dout->count; j++) {
            if (above[j] == below[j]) continue;
            const double term = upstream[j] * above[j];
            difference->from_outputs += upstream[j] * (above[j] - below[j]) / 2;
            difference->squared_output_terms += term * term;
        }
    }
}

/* One central difference in f64 is exact to about 8 digits on a smooth function, and takes two calls. */
static int agrees_along_direction(reference_run *reference, const sec_operand *din, random_direction direction,
                                  double *moved, bool *agrees) {
    central_difference difference = {0};
    SEC_TRY(run_at_side(reference, din, direction, 1, moved, &difference));
    SEC_TRY(run_at_side(reference, din, direction, -1, moved, &difference));
    add_outputs_side(reference, &difference);

    const double bound = SEC_AUTOGRAD_TOLERANCE * sqrt(difference.squared_gradient_terms) +
                         SEC_CLEAN_ROUNDINGS * DBL_EPSILON * sqrt(difference.squared_output_terms);
    *agrees = isfinite(bound) && sec_agree(difference.from_backward, difference.from_outputs, bound);
    return 0;
}

/* A direction may cross a kink by chance, and does at every tie. So a gradient that disagrees along one gets a second,
 * which keeps ties. */
static int agrees_on_every_input(reference_run *reference, bool *agrees) {
    sec_case_run *run = &reference->run;
    *agrees = true;

    SEC_EACH (din, run->din) {
        double *moved = SEC_NEW(&run->pool, double, din->count);
        if (!moved) return SEC_FAILED;

        const uint64_t key = sec_hash(sec_hash(run->test_case->seed, RANDOM_STREAM), (uint64_t)din->tensor);
        const random_direction first = {.key = key};
        const random_direction second = {.key = ~key, .keeps_ties = true};
        SEC_TRY(agrees_along_direction(reference, din, first, moved, agrees));
        if (!*agrees) SEC_TRY(agrees_along_direction(reference, din, second, moved, agrees));
        if (!*agrees) return 0;
    }
    return 0;
}

static int examine(reference_run *reference, sec_autograd_trust *trust) {
    bool agrees = false;
    const int status = agrees_on_every_input(reference, &agrees);
    if (status == SEC_FAILED) return status;
    if (!status && agrees) {
        *trust = SEC_AUTOGRAD_CONFIRMED;
        return 0;
    }

    SEC_TRY(sec_check_gradients(&reference->run));
    *trust = SEC_AUTOGRAD_PLAUSIBLE;
    return 0;
}

int sec_examine_autograd(sec_case_run *run, sec_autograd_trust *trust) {
    *trust = SEC_AUTOGRAD_UNUSABLE;
    if (!run->subject->user_reference.backward || !run->subject->kernel.backward) return 0;
    if (run->subject->kernel.flags & SECANT_SURROGATE_GRADIENT) {
        *trust = SEC_AUTOGRAD_DEFINITIVE;
        return 0;
    }

    reference_run *reference = SEC_NEW(&run->pool, reference_run, 1);
    if (!reference) return SEC_FAILED;

    int status = open_reference_run(reference, run);
    if (!status) status = examine(reference, trust);
    sec_case_run_close(&reference->run);

    /* A finding about the reference is none about the kernel. */
    return status == SEC_FAILED ? status : 0;
}
