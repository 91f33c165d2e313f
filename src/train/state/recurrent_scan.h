/* Looks for a NaN or an Inf in the recurrent state that a stage carries into the next window. The loss and the
 * gradients of a step need not show what that state holds. */
#ifndef SEC_TRAIN_STATE_RECURRENT_SCAN_H
#define SEC_TRAIN_STATE_RECURRENT_SCAN_H

#include "train/model/net.h"

/* One that is all zero does nothing, and finds nothing. */
typedef struct {
    sec_graph graph;
    sec_readback largest; /* [SEC_STATE_PARTS]: the largest magnitude in h, and in c */
} sec_recurrent_scan;

/* Builds the scan of a stage's final state. It must stay at its address, and is to be closed even if this fails. */
int sec_recurrent_scan_open(sec_recurrent_scan *scan, const sec_net *net, int stage);

/* Releases a scan. */
void sec_recurrent_scan_close(sec_recurrent_scan *scan);

/* Enqueues the scan, which must follow the stage's forward pass. */
int sec_recurrent_scan_request(sec_recurrent_scan *scan);

/* Returns whether the state was finite. The device must have finished the scan. */
bool sec_recurrent_scan_is_finite(const sec_recurrent_scan *scan);

#endif
