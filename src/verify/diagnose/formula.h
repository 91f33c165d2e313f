/* Recognises a well-known mistake in a built-in op, by running each such mistake on the kernel's arguments. */
#ifndef SEC_VERIFY_DIAGNOSE_FORMULA_H
#define SEC_VERIFY_DIAGNOSE_FORMULA_H

#include "verify/diagnose/probe.h"

/* Gives the finding the diagnosis `formula` if one mistake reproduces the wrong result and no other does. If several
 * do, a finding with no pattern is told which. Returns whether any mistake does. */
bool sec_find_formula(sec_probe *probe, sec_finding *finding);

#endif
