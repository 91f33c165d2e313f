/* The jobs that look into files, for a program that wants them all. */
#ifndef SEC_RUN_INSPECT_INSPECT_H
#define SEC_RUN_INSPECT_INSPECT_H

#include "run/inspect/ls.h"
#include "run/inspect/scan.h"
#include "run/inspect/show.h"

#endif
