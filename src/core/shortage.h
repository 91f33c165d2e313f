/* Whether memory has run out anywhere in this process. Libraries and kernels may answer a failed allocation with a
 * crash, a hang or a wrong message, none of which is to be taken for a finding. Only the command counts; libsecant does
 * not. */
#ifndef SEC_CORE_SHORTAGE_H
#define SEC_CORE_SHORTAGE_H

#include <stdatomic.h>

/* Counts a failed allocation. It may be called from any thread. */
void sec_note_shortage(void);

/* Returns how many there have been. */
int sec_shortages(void);

/* Has them counted in another place from now on, such as memory that a parent process can read. */
void sec_count_shortages_in(atomic_int *counter);

#endif
