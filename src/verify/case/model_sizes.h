/* The cases at the sizes of real models. They are costly, so each is chosen for something that no other case covers. */
#ifndef SEC_VERIFY_CASE_MODEL_SIZES_H
#define SEC_VERIFY_CASE_MODEL_SIZES_H

#include "verify/case/case_list.h"

void sec_add_model_sizes(sec_case_list *list);

#endif
