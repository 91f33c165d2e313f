/* Recognises a wrong factor as a function of the dimensions, as from a sum that should have been a mean. */
#ifndef SEC_VERIFY_DIAGNOSE_DIMENSION_FACTOR_H
#define SEC_VERIFY_DIAGNOSE_DIMENSION_FACTOR_H

#include "ops/signature.h"
#include "verify/compare/factor.h"
#include "verify/compare/finding.h"

/* If a factor is n, 1/n, sqrt n or the like, where n is a dimension or the product of two, adds that to the finding. */
void sec_relate_factor_to_dims(const sec_signature *signature, const int64_t *dims, const sec_factor *factor,
                               sec_finding *finding);

/* Takes two findings at different shapes. If they have the same factor and relate it to the dimensions differently, it
 * is a constant that met those by chance, and both lose what they said of that. */
void sec_compare_relations(sec_finding *a, sec_finding *b);

#endif
