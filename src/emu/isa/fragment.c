#include "emu/isa/fragment.h"

#include "emu/isa/compute.h"
#include "emu/machine/undefined.h"

enum { TILE_ROWS = 8, QUARTERS = 4 };

emu_fragment emu_fragment_of(const emu_form *form, const emu_instruction *instruction, int operand,
                             emu_matrix_role role, emu_type type) {
    const int in_register = SEC_MAX(32 / emu_bits(type), 1);
    return (emu_fragment){
        .value = emu_operand_values(instruction, operand),
        .registers = instruction->operand[operand].count,
        .type = type,
        .rows = role == EMU_FACTOR_B ? form->n : form->m,
        .columns = role == EMU_ACCUMULATOR ? form->n : form->k,
        .in_register = in_register,
        .in_quarter = role == EMU_ACCUMULATOR ? 2 : in_register,
    };
}

bool emu_is_whole_fragment(const emu_fragment *fragment) {
    const int elements = fragment->rows * fragment->columns;
    if (elements == 0 || elements > EMU_MOST_FRAGMENT_ELEMENTS || fragment->in_quarter < fragment->in_register)
        return false;
    if (fragment->rows % TILE_ROWS != 0 || fragment->columns % (QUARTERS * fragment->in_quarter) != 0) return false;
    return fragment->registers * fragment->in_register % emu_lane_elements(fragment) == 0;
}

emu_position emu_position_of(const emu_fragment *fragment, unsigned lane, int element) {
    const int tiles_down = fragment->rows / TILE_ROWS;
    const int tile = element / fragment->in_quarter;
    const int first_column = tile / tiles_down * QUARTERS * fragment->in_quarter;
    return (emu_position){
        .row = tile % tiles_down * TILE_ROWS + (int)lane / QUARTERS,
        .column = first_column + (int)lane % QUARTERS * fragment->in_quarter + element % fragment->in_quarter,
    };
}

/* Returns the row-major index of one of lane 0's elements. */
static int first_index_of(const emu_fragment *fragment, int element) {
    const emu_position position = emu_position_of(fragment, 0, element % emu_lane_elements(fragment));
    return position.row * fragment->columns + position.column;
}

/* Returns how much further on each element of a lane lies than that of lane 0. */
static int distance_of(const emu_fragment *fragment, int lane) {
    return lane / QUARTERS * fragment->columns + lane % QUARTERS * fragment->in_quarter;
}

/* An origin covers a whole byte, even where an element is half of one. */
static int origin_shift(const emu_fragment *fragment, int element) {
    return element % fragment->in_register * emu_bits(fragment->type) / 8 * 8;
}

void emu_gather_fragment(emu_warp *warp, const emu_fragment *fragment, bool of_origins, uint64_t *matrix) {
    const int bits = emu_bits(fragment->type);
    const uint64_t own_bits = emu_low_bits(of_origins ? SEC_MAX(bits, 8) : bits);

    for (int element = 0; element < emu_lane_elements(fragment); element++) {
        const emu_value *value = &fragment->value[element / fragment->in_register];
        const uint64_t *row = of_origins ? emu_read_origins(warp, value) : emu_read(warp, value);
        const int shift = of_origins ? origin_shift(fragment, element) : element % fragment->in_register * bits;

        uint64_t *first = matrix + first_index_of(fragment, element);
        for (int lane = 0; lane < EMU_LANES; lane++) first[distance_of(fragment, lane)] = row[lane] >> shift & own_bits;
    }
}

void emu_scatter_fragment(emu_warp *warp, const emu_fragment *fragment, const uint64_t *matrix,
                          const uint64_t *origins) {
    const int bits = emu_bits(fragment->type);
    for (int r = 0; r < fragment->registers; r++) {
        emu_row packed = {0};
        emu_row packed_origins = {0};

        for (int element = r * fragment->in_register; element < (r + 1) * fragment->in_register; element++) {
            const int first = first_index_of(fragment, element);
            const int shift = element % fragment->in_register * bits;
            for (int lane = 0; lane < EMU_LANES; lane++)
                packed[lane] |= (matrix[first + distance_of(fragment, lane)] & emu_low_bits(bits)) << shift;

            for (int lane = 0; origins && lane < EMU_LANES; lane++) {
                const uint8_t origin = emu_any_origin(origins[first + distance_of(fragment, lane)]);
                packed_origins[lane] |= emu_spread_origin(origin, emu_bytes(fragment->type)) << shift;
            }
        }
        emu_write_result(warp, &fragment->value[r], packed, packed_origins, EMU_ALL_LANES);
    }
}
