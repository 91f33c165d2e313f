/* Locates a fault in a gradient by moving groups of elements at once. Each group moves as it did in the failed test, so
 * the gradient of that test serves for all, and only forward is called. */
#ifndef SEC_VERIFY_GRADIENT_GROUP_SEARCH_H
#define SEC_VERIFY_GRADIENT_GROUP_SEARCH_H

#include "verify/gradient/element_gradients.h"

/* Finds an element that is likely to be wrong, and the first such if they are plain. It takes two forward passes for
 * each halving of the elements. */
int sec_find_suspect(sec_element_gradients *known, int64_t *suspect);

/* Looks for an axis along which all the elements before a wrong one's place are right, and makes them known as right.
 * It takes six forward passes for each axis that it tries. */
int sec_clear_elements_before(sec_element_gradients *known, int64_t wrong_element);

#endif
