/* Tests whether a wrong result is what the reference gives at another value of an attribute, as when a kernel ignores
 * that attribute, or follows another convention. */
#ifndef SEC_VERIFY_DIAGNOSE_OTHER_ATTRIBUTE_H
#define SEC_VERIFY_DIAGNOSE_OTHER_ATTRIBUTE_H

#include "verify/diagnose/wrong_result.h"

/* Returns whether it is, and if so gives the finding the diagnosis `formula`. */
bool sec_find_other_attribute(const sec_case_run *run, const sec_wrong_result *wrong, sec_finding *finding);

#endif
