/* The list of cases that a sweep is building, which keeps to whatever the user has fixed. */
#ifndef SEC_VERIFY_CASE_CASE_LIST_H
#define SEC_VERIFY_CASE_CASE_LIST_H

#include "verify/case/shapes.h"
#include "verify/case/subject.h"

/* The most elements, of all tensors together, of a case that is cheap enough for every kind of values. */
enum { SEC_SMALL_CASE = 6000 };

typedef struct {
    const sec_subject *subject;
    const sec_signature *signature;
    const sec_constraints *constraints;
    sec_shape_rules rules;
    bool is_shape_fixed; /* the user fixed every dimension */

    sec_case *cases;
    int64_t count;
    int status; /* of the first allocation that failed */
} sec_case_list;

/* Returns an empty list. */
sec_case_list sec_case_list_start(const sec_subject *subject, const sec_constraints *constraints);

/* Adds a case, with whatever the user fixed, unless it is listed already or has values that the user left out. */
void sec_add_case(sec_case_list *list, sec_case test_case);

/* Does the same in a round: the same cases again, with fresh random values. Only round 0 leaves out a repeat. */
void sec_add_case_in_round(sec_case_list *list, sec_case test_case, int round);

/* Returns a case with no dimensions yet, whose attributes are drawn by a number, as far as the user left them free. */
sec_case sec_draw_case(const sec_case_list *list, int64_t number);

/* Returns a case with other attributes, which are drawn for the list's next place. It keeps its own if its shape would
 * not be valid with those. */
sec_case sec_with_random_attributes(const sec_case_list *list, sec_case test_case);

/* Returns whether a kind of values differs from the ordinary ones for this kernel. */
bool sec_values_apply(const sec_subject *subject, sec_value_kind kind);

bool sec_promises_layout(const sec_subject *subject, sec_layout layout);

#endif
