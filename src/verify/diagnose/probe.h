/* A probe calls the kernel on changed arguments, to test a guess at what is wrong with it. */
#ifndef SEC_VERIFY_DIAGNOSE_PROBE_H
#define SEC_VERIFY_DIAGNOSE_PROBE_H

#include "verify/diagnose/wrong_result.h"

typedef struct {
    sec_case_run *run;
    const sec_wrong_result *wrong;
    int calls;          /* of forward and backward together, by all probes of this case */
    sec_arrays changed; /* the arguments to call with, and the results for them; allocated at the first reset */
    sec_arrays unmoved; /* the outputs for the wrong result's own arguments, once they have been asked for */
    bool has_arrays;
    bool has_unmoved;
    sec_pool pool;
} sec_probe;

/* Some of the places along a dimension. */
typedef struct {
    int dim;
    int64_t first;
    int64_t end;
} sec_places;

/* Returns whether an element lies at one of the places. An operand that lacks the dimension has none there. */
bool sec_is_at_places(const sec_operand *operand, sec_places places, int64_t position);

/* Sets the changed arguments back to those of the wrong result. Returns false if the kernel cannot be probed. */
bool sec_probe_reset(sec_probe *probe);

/* Calls the kernel on the changed arguments: its forward pass, and up to `last_pass`. Returns false if that fails, or
 * if the case has used up its calls. */
bool sec_probe_call(sec_probe *probe, sec_pass last_pass);

/* Calls the kernel for the wrong result's operand, and returns that operand's values; or NULL. */
const double *sec_probe_result(sec_probe *probe);

/* Moves the real inputs far, and calls forward. With `only_input` it moves only that one, and with `only_places` only
 * the elements there; each may be NULL. Returns false if the calls cannot be made. */
bool sec_probe_move_inputs(sec_probe *probe, const sec_operand *only_input, const sec_places *only_places);

/* After sec_probe_move_inputs: returns whether an element of an output has moved by more than rounding. */
bool sec_probe_output_moved(const sec_probe *probe, const sec_operand *output, int64_t position);

/* Gives the harness the case's own inputs again, and releases the probe's memory. */
void sec_probe_close(sec_probe *probe);

#endif
