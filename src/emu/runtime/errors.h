/* The runtime's errors, and the reports behind them. */
#ifndef SEC_EMU_RUNTIME_ERRORS_H
#define SEC_EMU_RUNTIME_ERRORS_H

#include "core/status.h"
#include "device/emulator.h"
#include "emu/runtime/cuda.h"

/* Returns the error that every call gives once device code has faulted, and until then EMU_SUCCESS. */
emu_error emu_sticky_error(void);

/* Reports that a call has broken a rule, keeps the error for cudaGetLastError, and returns it. The text is a predicate,
 * as "frees what is no allocation". The line is that of `return_address`, or for NULL that of the latest call. */
emu_error emu_refuse_at(const void *return_address, emu_error error, const char *what, ...) SEC_PRINTF(3);

#define EMU_REFUSE(error, ...) emu_refuse_at(NULL, error, __VA_ARGS__)

/* Keeps an error that needs no words for cudaGetLastError, and returns it. */
emu_error emu_note_error(emu_error error);

/* Reports a fault or a lack, after which every call fails. Returns the sticky error. */
emu_error emu_fail(const sec_emulator_report *report);

/* Does that for a call of the host's that reaches outside its memory. */
emu_error emu_fail_at_call(const char *diagnosis, const char *why, const char *what, ...) SEC_PRINTF(3);

/* Does that for something that the emulator lacks, and names the line of the call that needs it. */
emu_error emu_give_up(const void *return_address, const char *what, ...) SEC_PRINTF(2);

/* Returns the watcher, which is all zeros if there is none. */
const sec_emulator_watcher *emu_watcher(void);

/* Sets the watcher, which may be NULL, and forgets every error. */
void emu_set_watcher(const sec_emulator_watcher *watcher);

EMU_EXPORT emu_error cudaGetLastError(void);
EMU_EXPORT const char *cudaGetErrorString(emu_error error);

#endif
