/* A finding is what a check reports when a kernel is wrong: what is wrong, where, and the likely cause.
 * It is plain data, so that a worker process can hand it to its parent. */
#ifndef SEC_VERIFY_COMPARE_FINDING_H
#define SEC_VERIFY_COMPARE_FINDING_H

#include "core/status.h"
#include "core/tensor.h"
#include "device/emulator.h"
#include "verify/compare/heat.h"

typedef enum {
    /* Patterns in how values differ from the expected ones. Each is more specific than the one before it. */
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
    SEC_FORMULA,

    /* Faults that are seen directly, with no expected values. */
    SEC_NONFINITE,
    SEC_UNWRITTEN,
    SEC_OVERRUN,
    SEC_INPUT_MODIFIED,
    SEC_NONDETERMINISTIC,
    SEC_STRIDE,
    SEC_ALIGNMENT,
    SEC_PADDING,
    SEC_ALIASING,
    SEC_RANGE,
    SEC_STALE,
    SEC_RACE,
    SEC_BARRIER,
    SEC_LANE_MASK,
    SEC_ERROR_CODE,
    SEC_CRASH,
    SEC_TIMEOUT,

    SEC_DIAGNOSES
} sec_diagnosis;

/* How well the values support a pattern. A few elements fit many patterns by chance. */
typedef enum { SEC_NO_PATTERN, SEC_POSSIBLE, SEC_LIKELY, SEC_CERTAIN } sec_confidence;

/* Whether the kernel carries something from each time step to the next. */
typedef enum { SEC_RECURRENCE_UNTESTED, SEC_NOT_RECURRENT, SEC_RECURRENT } sec_recurrence;

enum { SEC_NO_TENSOR = -1, SEC_FINDING_TEXT_SIZE = 400, SEC_RELATION_SIZE = 96 };

typedef struct {
    sec_diagnosis diagnosis;
    sec_confidence confidence;
    bool is_wrong_value; /* it was found by comparing values, so further runs may give a better diagnosis */

    int tensor;       /* its position in the signature, counting the inputs and then the outputs; or SEC_NO_TENSOR */
    bool is_gradient; /* the tensor's gradient is meant, not its value */

    bool has_index;
    bool is_at_worst_tie; /* the index is in the tie whose sum is the most wrong */
    int rank;             /* of `index`; 0 if there is none */
    int64_t index[SECANT_MAX_RANK];

    double relative_error; /* for a wrong value: the L2 norm of the error over that of the expected values; else 0 */

    sec_heat heat;

    bool has_values;
    bool is_integer; /* the values are */
    double got;
    double expected;
    double bound;

    /* What the diagnosis of a wrong value has learned, for that of the case's next one and for the search of shapes. */
    int probe_calls; /* of the kernel */
    sec_recurrence recurrence;
    int mistake;   /* for the diagnosis `formula`: the id of the op's mistake, or -1 - a for attribute a */
    double factor; /* by which the values are wrong, if one fits; or 0 */
    char relation[SEC_RELATION_SIZE]; /* between that factor and the dimensions, such as "1/n"; or empty */

    char what[SEC_FINDING_TEXT_SIZE]; /* what is wrong */
    char why[SEC_FINDING_TEXT_SIZE];  /* what supports the diagnosis */

    char source[2][SEC_SOURCE_SIZE]; /* from an emulated GPU: "PATH:LINE" of the fault, and of a second access */
} sec_finding;

/* Returns the name under which reports give a diagnosis. */
const char *sec_diagnosis_name(sec_diagnosis diagnosis);

/* Returns the diagnosis of that name, or else that of a failed call. */
sec_diagnosis sec_diagnosis_named(const char *name);

/* Starts a finding afresh. Returns SEC_FOUND, the status with which a check stops. */
int sec_found(sec_finding *finding, sec_diagnosis diagnosis, int tensor, bool is_gradient, const char *what, ...)
    SEC_PRINTF(5);

/* Points a finding at the element with a row-major position in a tensor. */
void sec_finding_at(sec_finding *finding, const secant_tensor *tensor, int64_t position);

/* Gives a finding the values at its element. */
void sec_finding_values(sec_finding *finding, double got, double expected, double bound);

/* Replaces a finding's diagnosis, and the text that supports it. */
void sec_finding_why(sec_finding *finding, sec_diagnosis diagnosis, sec_confidence confidence, const char *why, ...)
    SEC_PRINTF(4);

/* Sets a finding's diagnosis back to unknown. */
void sec_finding_forget_diagnosis(sec_finding *finding);

/* Returns whether a finding's diagnosis is better supported than another's, or as well supported and more specific. */
bool sec_finding_outranks(const sec_finding *finding, const sec_finding *other);

/* Appends a line that says where the finding is, if that is known, and a line with its diagnosis. */
void sec_finding_details(const sec_finding *finding, char *text, size_t size);

/* Appends a line that says what is wrong, and then the details. */
void sec_finding_describe(const sec_finding *finding, char *text, size_t size);

#endif
