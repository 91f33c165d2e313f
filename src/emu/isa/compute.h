/* Carries out the instructions that compute one result in each lane from that lane's registers. */
#ifndef SEC_EMU_ISA_COMPUTE_H
#define SEC_EMU_ISA_COMPUTE_H

#include "emu/isa/form.h"

/* Returns the handler for a form whose opcode has `compute`. */
emu_handler emu_computing_handler(const emu_form *form);

/* Returns a source of a float type that is not a pair, flushed if the form says so. */
double emu_source_real(const emu_form *form, uint64_t bits, emu_type type);

/* Returns the bits of a result, after the rounding, clamping and flushing that a form asks for. */
uint64_t emu_result_bits(const emu_form *form, double value, emu_type type);

/* The `compute` of an opcode that has `real`. It calls that for the number, or for each of a pair. */
uint64_t emu_compute_real(const emu_form *form, const uint64_t *x);

/* Writes some lanes of a register, and their origins, which may be NULL for a defined value. */
void emu_write_result(emu_warp *warp, const emu_value *value, const uint64_t *bits, const uint64_t *origins,
                      emu_lanes lanes);

#endif
