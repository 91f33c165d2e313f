/* Running a net whose window is cut into spans of time. A stage can start on a span as soon as its neighbour has done
 * that span, so the devices work at once, each one span behind the next. The gradient is exact. */
#ifndef SEC_TRAIN_MODEL_WAVEFRONT_H
#define SEC_TRAIN_MODEL_WAVEFRONT_H

#include "train/model/net.h"

/* Enqueues a pass of all stages of a recurrent net that has the whole batch. Its devices must all have finished before
 * the same pass is run again. */
int sec_wavefront_run(sec_net *net, sec_pass pass);

#endif
