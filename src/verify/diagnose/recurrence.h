/* Tells whether a kernel carries something from one time step to the next. A dimension's name does not show that: the
 * positions of a rotary embedding, or the queries of attention, are as independent as the rows of a batch. */
#ifndef SEC_VERIFY_DIAGNOSE_RECURRENCE_H
#define SEC_VERIFY_DIAGNOSE_RECURRENCE_H

#include "verify/diagnose/probe.h"

enum { SEC_NO_TIME_DIM = -1 };

/* Returns the first dimension that is named as if it counted time steps, or SEC_NO_TIME_DIM. */
int sec_time_dim(const sec_signature *signature);

/* Returns SEC_RECURRENT if the built-in op is, or if the outputs in one half of the time dimension depend on the inputs
 * in the other half, and not the other way round. That takes three forward passes. */
sec_recurrence sec_test_recurrence(sec_probe *probe);

#endif
