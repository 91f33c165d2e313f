/* The forward pass of the tuned LSTM. */
#ifndef SEC_CPU_LSTM_FORWARD_H
#define SEC_CPU_LSTM_FORWARD_H

#include "cpu/tier.h"

/* Computes y, hn and cn, and keeps the gates and the states of all steps in the workspace for backward. */
#define lstm_forward VARIANT_NAME(lstm_forward)
int lstm_forward(const secant_call *call);

/* Does one span of that, as device/spanwise.h describes. */
#define lstm_forward_span VARIANT_NAME(lstm_forward_span)
int lstm_forward_span(const secant_call *call);

#endif
