/* What signal handlers need to report that the HDF5 library crashed or hung, as it may on a damaged file. */
#ifndef SEC_STORE_WATCHDOG_H
#define SEC_STORE_WATCHDOG_H

/* The path of the file that the library is working on, or NULL while it is not. */
extern const char *volatile sec_file_at_risk;

/* A counter that rises whenever the library makes progress. If it stands still during a call, the library has hung. */
extern volatile unsigned sec_file_progress;

#endif
