/* What a check reports when a kernel is wrong. It is plain data, so that it can cross from a worker process. */
#ifndef SEC_VERIFY_COMPARE_FINDING_H
#define SEC_VERIFY_COMPARE_FINDING_H

#include "core/status.h"
#include "core/tensor.h"

/* The patterns come first, each more telling than the one before it. */
typedef enum {
    SEC_UNKNOWN,
    SEC_PRECISION,
    SEC_ZERO,
    SEC_SIGN,
    SEC_SCALE,
    SEC_TAIL,
    SEC_TIMESTEP,
    SEC_SHIFTED,
    SEC_TRANSPOSED,
    SEC_ACCUMULATION,
    SEC_GATE,
    /* The rest are seen directly, and need no expected values. */
    SEC_NONFINITE,
    SEC_UNWRITTEN,
    SEC_OVERRUN,
    SEC_INPUT_MODIFIED,
    SEC_NONDETERMINISTIC,
    SEC_STRIDE,
    SEC_ALIGNMENT,
    SEC_PADDING,
    SEC_ERROR_CODE,
    SEC_CRASH,
    SEC_TIMEOUT
} sec_diagnosis;

typedef struct {
    sec_diagnosis diagnosis;
    int weight;    /* how much evidence stands behind a pattern; 0 for none */
    bool by_value; /* found by comparing values, so that a better diagnosis may exist */
    int tensor;    /* its place in the signature, or -1 */
    bool gradient; /* the tensor's gradient is meant */
    int rank;      /* of `index`; -1 if no element is known */
    int64_t index[SECANT_MAX_RANK];
    bool has_values;
    double got, expected, bound;
    char what[320]; /* what is wrong */
    char why[320];  /* what stands behind the diagnosis */
} sec_finding;

const char *sec_diagnosis_name(sec_diagnosis diagnosis);

/* Starts a finding afresh, and returns SEC_FOUND. */
int sec_found(sec_finding *finding, sec_diagnosis diagnosis, int tensor, bool gradient, const char *what, ...)
    SEC_PRINTF(5);
void sec_finding_at(sec_finding *finding, const secant_tensor *tensor, int64_t position);
void sec_finding_values(sec_finding *finding, double got, double expected, double bound);
void sec_finding_why(sec_finding *finding, sec_diagnosis diagnosis, int weight, const char *why, ...) SEC_PRINTF(4);

/* Whether `a` has the better diagnosis. */
bool sec_finding_outranks(const sec_finding *a, const sec_finding *b);

/* Appends the finding as up to three lines: what, where, why. */
void sec_finding_describe(const sec_finding *finding, char *text, size_t size);

#endif
