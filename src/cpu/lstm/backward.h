/* The backward pass of the tuned LSTM. */
#ifndef SEC_CPU_LSTM_BACKWARD_H
#define SEC_CPU_LSTM_BACKWARD_H

#include "cpu/tier.h"

/* Computes the gradients of all the float inputs. It overwrites the gates that forward kept in the workspace. */
#define lstm_backward VARIANT_NAME(lstm_backward)
int lstm_backward(const secant_call *call);

/* These two do that in the pieces that device/spanwise.h describes. */
#define lstm_backward_span VARIANT_NAME(lstm_backward_span)
int lstm_backward_span(const secant_call *call);

#define lstm_parameter_gradients VARIANT_NAME(lstm_parameter_gradients)
int lstm_parameter_gradients(const secant_call *call);

#endif
