/* The variables that the HDF5 reader sets and signal handlers read. */
#include "store/watchdog.h"

const char *volatile sec_file_at_risk;
volatile unsigned sec_file_progress;
