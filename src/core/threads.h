/* Sharing out a loop among the processor's cores. */
#ifndef SEC_CORE_THREADS_H
#define SEC_CORE_THREADS_H

/* Returns the number of cores on which this process may run. */
int sec_count_cores(void);

/* Calls `work` once with each part from 0 to below `parts`, on threads that have ended when it returns. */
void sec_run_in_parallel(int parts, void (*work)(void *context, int part), void *context);

#endif
