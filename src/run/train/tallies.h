/* Reports the kernels in which audited steps found no fault. */
#ifndef SEC_RUN_TRAIN_TALLIES_H
#define SEC_RUN_TRAIN_TALLIES_H

#include "core/result.h"
#include "train/trainer.h"

/* Adds a result for each kernel that an audit of a trainer has judged. */
void sec_add_tallies(sec_report *report, const sec_audit *audit, const sec_trainer *trainer);

#endif
