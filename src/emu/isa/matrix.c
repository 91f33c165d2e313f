#include "emu/isa/matrix.h"

#include "emu/isa/compute.h"
#include "emu/isa/fragment.h"
#include "emu/isa/integer.h"
#include "emu/isa/move.h"
#include "emu/machine/fault.h"
#include "emu/machine/groups.h"
#include "emu/machine/order.h"
#include "emu/machine/undefined.h"

#include <math.h>

/* The operands of a product. */
enum { D, A, B, C, MATRICES };

enum {
    TILE_SIDE = 8,            /* of the matrices of ldmatrix */
    FRAGMENT_ALIGNMENT = 16,  /* in bytes, of each row that wmma loads or stores */
    BITS_SUMMED_AT_ONCE = 128 /* of each factor: 8 terms in f16, and 4 in tf32 */
};

typedef uint64_t matrix_bits[EMU_MOST_FRAGMENT_ELEMENTS];

/* Returns whether all lanes are there. If not, they wait for the others. */
static bool gather_warp(emu_warp *warp, emu_lanes lanes) {
    if (lanes != EMU_ALL_LANES) {
        emu_park(warp, lanes, warp->instruction, EMU_AT_MATRIX);
        return false;
    }

    /* A load or a store of a matrix waits for the whole warp, as __syncwarp() does. */
    const emu_instruction *instruction = warp->instruction;
    if (instruction->operand[0].kind == EMU_ADDRESS || instruction->operand[1].kind == EMU_ADDRESS)
        emu_order_lanes(warp, lanes);
    else
        emu_order_meeting(warp, lanes);
    return true;
}

bool emu_finish_gathering(emu_warp *warp) {
    if (warp->parked_groups != 1 || emu_lanes_in_state(warp, EMU_AT_MATRIX) != EMU_ALL_LANES) return false;

    emu_wake(warp, EMU_AT_MATRIX);
    return true;
}

void emu_raise_partial_warp(emu_warp *warp) {
    const emu_group *group = emu_group_of(warp, emu_first_lane(emu_lanes_in_state(warp, EMU_AT_MATRIX)));
    warp->instruction = group->next;
    emu_describe_fault(warp->launch->report, warp, emu_first_lane(group->lanes), "mask", "runs %.*s without lane %u",
                       (int)strcspn(group->next->mnemonic, "."), group->next->mnemonic, emu_first_lane(~group->lanes));
    emu_raise_because(warp->launch, "all 32 lanes of a warp must run that instruction together");
}

static emu_fragment factor_of(const emu_form *form, const emu_instruction *instruction, int operand) {
    static const emu_matrix_role roles[MATRICES] = {EMU_ACCUMULATOR, EMU_FACTOR_A, EMU_FACTOR_B, EMU_ACCUMULATOR};
    return emu_fragment_of(form, instruction, operand, roles[operand], form->type[operand]);
}

/* An A100 adds a few exact products at a time to its accumulator, and truncates each such sum (Fasi, Higham, Mikaitis
 * and Pranesh, 2021). A sum in f64 is a chain of fused multiply-adds. */
static uint64_t real_dot(const emu_form *form, const double *a, const double *b, uint64_t addend) {
    double sum = emu_real(addend, form->type[C]);
    if (form->type[D] == EMU_F64) {
        for (int i = 0; i < form->k; i++) sum = fma(a[i], b[i], sum);
        return emu_f64_bits(sum);
    }

    const int at_once = BITS_SUMMED_AT_ONCE / emu_bits(form->type[A]);
    const uint64_t kept_bits = ~emu_low_bits(emu_types[EMU_F64].precision - emu_types[EMU_F32].precision);
    for (int first = 0; first < form->k; first += at_once) {
        for (int i = first; i < first + at_once; i++) sum += a[i] * b[i];
        if (!isnan(sum)) sum = emu_f64(emu_f64_bits(sum) & kept_bits);
    }
    return emu_real_bits(sum, form->type[D], EMU_TO_NEAREST);
}

static uint64_t integer_dot(const emu_form *form, const double *a, const double *b, uint64_t addend) {
    int64_t sum = (int32_t)addend;
    for (int i = 0; i < form->k; i++) sum += (int64_t)(a[i] * b[i]);
    return form->flags & EMU_SATFINITE ? emu_saturate(sum, EMU_S32) : (uint64_t)sum;
}

static void read_factor(emu_warp *warp, int operand, double *values) {
    const emu_fragment factor = factor_of(warp->instruction->form, warp->instruction, operand);
    matrix_bits bits;
    emu_gather_fragment(warp, &factor, false, bits);

    for (int i = 0; i < factor.rows * factor.columns; i++)
        values[i] = emu_is_float(factor.type) ? emu_real(bits[i], factor.type)
                                              : (double)(int64_t)emu_extend(bits[i], factor.type);
}

/* An undefined element of a factor spoils its row of the result, or its column. */
static void origins_of_product(emu_warp *warp, uint64_t *origins) {
    const emu_form *form = warp->instruction->form;
    const emu_fragment c = factor_of(form, warp->instruction, C);
    emu_gather_fragment(warp, &c, true, origins);

    for (int operand = A; operand <= B; operand++) {
        const emu_fragment factor = factor_of(form, warp->instruction, operand);
        matrix_bits of_factor;
        emu_gather_fragment(warp, &factor, true, of_factor);

        for (int i = 0; i < factor.rows * form->k; i++) {
            const int line = i / form->k;
            for (int j = 0; of_factor[i] && j < (operand == A ? form->n : form->m); j++)
                origins[operand == A ? line * form->n + j : j * form->n + line] = of_factor[i];
        }
    }
}

static void multiply(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!gather_warp(warp, lanes)) return;

    double a[EMU_MOST_FRAGMENT_ELEMENTS] = {0};
    double b[EMU_MOST_FRAGMENT_ELEMENTS] = {0};
    read_factor(warp, A, a);
    read_factor(warp, B, b);

    const emu_form *form = instruction->form;
    if (form->type[A] == EMU_TF32) emu_remark_coarse(warp);

    const emu_fragment c = factor_of(form, instruction, C);
    matrix_bits sums;
    emu_gather_fragment(warp, &c, false, sums);

    for (int64_t row = 0; row < form->m; row++) {
        for (int64_t column = 0; column < form->n; column++) {
            uint64_t *sum = &sums[row * form->n + column];
            const double *left = a + row * form->k;
            const double *right = b + column * form->k;
            *sum =
                emu_is_float(form->type[D]) ? real_dot(form, left, right, *sum) : integer_dot(form, left, right, *sum);
        }
    }

    matrix_bits origins;
    if (emu_tracks_origins(warp)) origins_of_product(warp, origins);
    const emu_fragment d = factor_of(form, instruction, D);
    emu_scatter_fragment(warp, &d, sums, emu_tracks_origins(warp) ? origins : NULL);
}

/* With f16 factors, wmma names only the types of D and C. */
static bool complete_product(emu_form *form, const emu_instruction *instruction) {
    if (!form->type[C]) {
        form->type[C] = form->type[1];
        form->type[A] = EMU_F16;
        form->type[B] = EMU_F16;
    }

    for (int operand = 0; operand < MATRICES; operand++) {
        const emu_fragment fragment = factor_of(form, instruction, operand);
        if (!emu_is_whole_fragment(&fragment) || emu_is_float(fragment.type) != emu_is_float(form->type[D]))
            return false;
    }
    return form->type[A] == form->type[B] || !emu_is_float(form->type[D]);
}

/* Lanes 8 i to 8 i + 7 give the addresses of the rows of matrix i. */
static void load_matrices(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!gather_warp(warp, lanes)) return;

    const emu_form *form = instruction->form;
    emu_access access;
    emu_start_access(warp, instruction, 1, (emu_lanes)emu_low_bits(TILE_SIDE * form->vector), EMU_WIDEST_ACCESS,
                     &access);
    emu_load(warp, &access);

    const bool is_transposed = form->flags & EMU_TRANSPOSED;
    for (int matrix = 0; matrix < form->vector; matrix++) {
        emu_row pairs = {0};
        emu_row origins = {0};
        for (int element = 0; element < TILE_SIDE * TILE_SIDE; element++) {
            const int row = TILE_SIDE * matrix + (is_transposed ? element % TILE_SIDE : element / TILE_SIDE);
            const int column = is_transposed ? element / TILE_SIDE : element % TILE_SIDE;
            const int shift = 16 * (column % 4);

            pairs[element / 2] |= (access.data[column / 4][row] >> shift & UINT16_MAX) << 16 * (element % 2);
            origins[element / 2] |= (access.origin[column / 4][row] >> shift & UINT16_MAX) << 16 * (element % 2);
        }
        emu_write_result(warp, &instruction->value[matrix], pairs, origins, lanes);
    }
    emu_order_lanes(warp, lanes);
}

static bool has_register_for_each_matrix(emu_form *form, const emu_instruction *instruction) {
    return instruction->operand[0].count == form->vector;
}

static void transpose_pairs(const uint64_t *from, uint64_t *to) {
    memset(to, 0, sizeof(emu_row));
    for (int element = 0; element < TILE_SIDE * TILE_SIDE; element++) {
        const int mirrored = element % TILE_SIDE * TILE_SIDE + element / TILE_SIDE;
        to[element / 2] |= (from[mirrored / 2] >> 16 * (mirrored % 2) & UINT16_MAX) << 16 * (element % 2);
    }
}

static void transpose(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!gather_warp(warp, lanes)) return;

    emu_row pairs;
    emu_row origins;
    transpose_pairs(emu_read(warp, &instruction->value[1]), pairs);
    transpose_pairs(emu_read_origins(warp, &instruction->value[1]), origins);
    emu_write_result(warp, &instruction->value[0], pairs, origins, lanes);
}

/* A fragment of wmma, and where its matrix lies in memory. */
typedef struct {
    emu_fragment fragment;
    uint64_t address;
    int64_t row_bytes;    /* from one row of the fragment to the next */
    int64_t column_bytes; /* likewise */
} stored_matrix;

/* The address comes first in a store, and second in a load. The fragment is the other of those operands. */
static int address_operand(const emu_instruction *instruction) {
    return instruction->operand[0].kind == EMU_ADDRESS ? 0 : 1;
}

static void require_one_address(emu_warp *warp, const uint64_t *address) {
    for (unsigned lane = 1; lane < EMU_LANES; lane++) {
        if (address[lane] == address[0]) continue;

        emu_describe_fault(warp->launch->report, warp, lane, "mask", "gives wmma another address than lane 0 does");
        emu_raise_because(warp->launch, "all the lanes of a warp must name the same matrix");
    }
}

static emu_fragment transferred_fragment(const emu_form *form, const emu_instruction *instruction) {
    const int operand = 1 - address_operand(instruction);
    return emu_fragment_of(form, instruction, operand, (emu_matrix_role)form->opcode->variant, form->type[0]);
}

static bool complete_transfer(emu_form *form, const emu_instruction *instruction) {
    const emu_fragment fragment = transferred_fragment(form, instruction);
    return emu_is_whole_fragment(&fragment);
}

static stored_matrix find_matrix(emu_warp *warp, const emu_instruction *instruction) {
    const emu_form *form = instruction->form;
    const emu_fragment fragment = transferred_fragment(form, instruction);
    const bool has_contiguous_rows = form->is_column_major[0] == (form->opcode->variant == EMU_FACTOR_B);

    emu_row address;
    const emu_value *operand = emu_operand_values(instruction, address_operand(instruction));
    emu_generic_addresses(warp, operand, form->space, EMU_ALL_LANES, address);
    require_one_address(warp, address);

    const int64_t item = emu_bytes(fragment.type);
    int64_t stride = item * (has_contiguous_rows ? fragment.columns : fragment.rows);
    if (instruction->operands > 2) stride = item * (uint32_t)emu_read(warp, emu_operand_values(instruction, 2))[0];

    if ((address[0] | (uint64_t)stride) % FRAGMENT_ALIGNMENT != 0) {
        emu_describe_fault(warp->launch->report, warp, 0, "alignment", "gives wmma a matrix whose %s is misaligned",
                           stride % FRAGMENT_ALIGNMENT ? "leading dimension" : "address");
        emu_raise_because(warp->launch, "its address and its leading dimension must be multiples of %d bytes",
                          FRAGMENT_ALIGNMENT);
    }
    return (stored_matrix){fragment, address[0], has_contiguous_rows ? stride : item,
                           has_contiguous_rows ? item : stride};
}

/* Starts the access of each lane to one of its elements, and gives their row-major indices. */
static void start_element_access(const stored_matrix *matrix, int element, emu_access *access, int *index) {
    access->lanes = EMU_ALL_LANES;
    access->bytes = emu_bytes(matrix->fragment.type);
    access->strength = EMU_PLAIN;

    for (unsigned lane = 0; lane < EMU_LANES; lane++) {
        const emu_position at = emu_position_of(&matrix->fragment, lane, element);
        access->address[lane] =
            matrix->address + (uint64_t)(at.row * matrix->row_bytes + at.column * matrix->column_bytes);
        index[lane] = at.row * matrix->fragment.columns + at.column;
    }
}

static void load_fragment(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!gather_warp(warp, lanes)) return;

    const stored_matrix matrix = find_matrix(warp, instruction);
    matrix_bits bits;
    matrix_bits origins;
    for (int element = 0; element < emu_lane_elements(&matrix.fragment); element++) {
        emu_access access;
        int index[EMU_LANES];
        start_element_access(&matrix, element, &access, index);
        emu_load(warp, &access);

        for (int lane = 0; lane < EMU_LANES; lane++) {
            bits[index[lane]] = access.data[0][lane];
            origins[index[lane]] = access.origin[0][lane];
        }
    }

    emu_scatter_fragment(warp, &matrix.fragment, bits, emu_tracks_origins(warp) ? origins : NULL);
    emu_order_lanes(warp, lanes);
}

static void store_fragment(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!gather_warp(warp, lanes)) return;

    const stored_matrix matrix = find_matrix(warp, instruction);
    matrix_bits bits;
    matrix_bits origins;
    emu_gather_fragment(warp, &matrix.fragment, false, bits);
    emu_gather_fragment(warp, &matrix.fragment, true, origins);

    for (int element = 0; element < emu_lane_elements(&matrix.fragment); element++) {
        emu_access access;
        int index[EMU_LANES];
        start_element_access(&matrix, element, &access, index);
        for (int lane = 0; lane < EMU_LANES; lane++) {
            access.data[0][lane] = bits[index[lane]];
            access.origin[0][lane] = origins[index[lane]];
        }
        emu_store(warp, &access);
    }
    emu_order_lanes(warp, lanes);
}

#define NUMBERS "f16 bf16 tf32 f32 f64 s8 u8 s32 "
#define WMMA NUMBERS "aligned row col m16n16k16 m8n32k16 m32n8k16 m16n16k8 m8n8k4 "
#define WMMA_TRANSFER WMMA "global shared "
#define MMA NUMBERS "s4 u4 satfinite rn m8n8k4 m8n8k16 m8n8k32 m16n8k4 m16n8k8 m16n8k16 m16n8k32 m16n8k64 "

const emu_opcode emu_matrix_opcodes[] = {
    {"mma sync aligned row col", "DSSS", 4, MMA, .run = multiply, .complete = complete_product},
    {"wmma mma sync", "DSSS", 4, WMMA "satfinite rn ", .run = multiply, .complete = complete_product},
    {"wmma mma sync", "DSSS", 2, WMMA, .run = multiply, .complete = complete_product},
    {"wmma load a sync", "Da?s", 1, WMMA_TRANSFER, .run = load_fragment, .variant = EMU_FACTOR_A,
     .complete = complete_transfer},
    {"wmma load b sync", "Da?s", 1, WMMA_TRANSFER, .run = load_fragment, .variant = EMU_FACTOR_B,
     .complete = complete_transfer},
    {"wmma load c sync", "Da?s", 1, WMMA_TRANSFER, .run = load_fragment, .variant = EMU_ACCUMULATOR,
     .complete = complete_transfer},
    {"wmma store d sync", "aS?s", 1, WMMA_TRANSFER, .run = store_fragment, .variant = EMU_ACCUMULATOR,
     .complete = complete_transfer},
    {"ldmatrix sync aligned m8n8 b16", "Da", 1, "x1 x2 x4 trans shared ", .run = load_matrices,
     .complete = has_register_for_each_matrix},
    {"movmatrix sync aligned m8n8 trans b16", "ds", 1, "", .run = transpose},
    {0},
};
