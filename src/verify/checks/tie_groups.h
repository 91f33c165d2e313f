/* Which elements of an input compete for one gradient. Equal values need not: they may lie in different rows, or in
 * different windows of a pooling. So equal elements are also divided by the cells of a grid, the finest in which no
 * gradient leaves a cell when the reference's ties are broken, and by their signs if none passes between those. It is
 * arithmetic only, and calls no kernel. */
#ifndef SEC_VERIFY_CHECKS_TIE_GROUPS_H
#define SEC_VERIFY_CHECKS_TIE_GROUPS_H

#include "core/tensor.h"

typedef struct {
    double value; /* the magnitude of the input, since a and -a tie in a maximum of absolute values */
    double sign;  /* of the input; the shares of a tie add up when each is multiplied by it */
    int64_t cell;
    int64_t position;
} sec_tied_element;

/* Some neighbours in a list of elements. */
typedef struct {
    sec_tied_element *first;
    sec_tied_element *end;
} sec_tie;

/* Puts the elements with the same value and cell next to each other. */
void sec_sort_into_ties(sec_tie all);

/* Returns the tie that starts at an element of a sorted list. It is empty at the list's end. */
sec_tie sec_tie_at(sec_tie all, sec_tied_element *first);

#define SEC_EACH_TIE(tie, all)                                                                                         \
    for (sec_tie tie = sec_tie_at(all, (all).first); (tie).first < (all).end; (tie) = sec_tie_at(all, (tie).end))

/* A sum of gains with random weights is near zero by chance once in a hundred times, so there are several. */
enum { SEC_GAIN_SUMS = 3 };

/* The gradient that each element gains when ties are broken. Smaller gains than `least` are rounding. */
typedef struct {
    double *gain[SEC_GAIN_SUMS];
    double *gain_by_shift; /* as the input goes from a little below its values to a little above */
    double least;
} sec_tie_flow;

/* Returns whether the elements of a tie gain only what others among them lose. */
bool sec_tie_keeps_gradient(sec_tie tie, const sec_tie_flow *flow);

/* Sorts elements into the ties of the finest grid that keeps every tie's gradient. The shape must be packed. */
void sec_divide_ties(sec_tie all, const secant_tensor *shape, const sec_tie_flow *flow);

#endif
