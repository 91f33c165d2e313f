/* A matrix that is spread over the registers of a warp.
 *
 * One rule gives every layout of `mma` that the emulator has. The matrix is cut into tiles of 8 rows, which follow each
 * other down the columns. Lane L has row L / 4 of each tile, and the (L % 4)-th quarter of that row. The factor B is
 * laid out as its transpose would be. `wmma` does not say what its layouts are, and gets the same. */
#ifndef SEC_EMU_ISA_FRAGMENT_H
#define SEC_EMU_ISA_FRAGMENT_H

#include "emu/isa/form.h"

enum { EMU_MOST_FRAGMENT_ELEMENTS = 1024 };

typedef enum { EMU_FACTOR_A, EMU_FACTOR_B, EMU_ACCUMULATOR } emu_matrix_role;

typedef struct {
    const emu_value *value; /* its registers, which may hold it several times over */
    int registers;
    emu_type type;
    int rows; /* of the transpose, for B */
    int columns;
    int in_register; /* elements */
    int in_quarter;  /* elements that a lane has of one tile */
} emu_fragment;

/* Where one of a lane's elements lies. */
typedef struct {
    int row;
    int column;
} emu_position;

/* Describes the matrix in an operand. */
emu_fragment emu_fragment_of(const emu_form *form, const emu_instruction *instruction, int operand,
                             emu_matrix_role role, emu_type type);

/* Returns whether a fragment's registers hold a whole number of copies of it. */
bool emu_is_whole_fragment(const emu_fragment *fragment);

/* Returns the number of elements that each lane has, not counting copies. */
static inline int emu_lane_elements(const emu_fragment *fragment) {
    return fragment->rows * fragment->columns / EMU_LANES;
}

emu_position emu_position_of(const emu_fragment *fragment, unsigned lane, int element);

/* Gives the bits of each element in row-major order, from the registers' values or from their origins. */
void emu_gather_fragment(emu_warp *warp, const emu_fragment *fragment, bool of_origins, uint64_t *matrix);

/* Writes the registers from the bits of each element, and from their origins. Those may be NULL. */
void emu_scatter_fragment(emu_warp *warp, const emu_fragment *fragment, const uint64_t *matrix,
                          const uint64_t *origins);

#endif
