/* The pattern finder, on matrices into which each kind of fault is written by hand. */
#include "verify/compare/pattern.h"
#include "core/random.h"

static sec_finding finding;
#define TAP_MESSAGE finding.why
#include "tests/tap.h"

enum { ROWS = 6, COLUMNS = 12, ELEMENTS = ROWS * COLUMNS };

static const double BOUND = 1e-6;

/* A matrix in f32 beside the values that it should have. */
typedef struct {
    int rows;
    int columns;
    double got[ELEMENTS];
    double expected[ELEMENTS];
    double bound[ELEMENTS];
    const char *row_dimension; /* the name of axis 0 */
    bool is_time;              /* along axis 0 */
    bool is_integer;
    int gates; /* along axis 1 */
} matrix;

/* Returns a matrix with no fault. Its values lie between 1 and 2, and follow no pattern of their own. */
static matrix correct_matrix(int rows, int columns) {
    matrix result = {.rows = rows, .columns = columns};
    for (int i = 0; i < rows * columns; i++) {
        result.expected[i] = 1 + sec_hash_fraction(sec_hash(1, (uint64_t)i));
        result.got[i] = result.expected[i];
        result.bound[i] = BOUND;
    }
    return result;
}

static matrix scaled_matrix(int rows, int columns, double factor) {
    matrix result = correct_matrix(rows, columns);
    for (int i = 0; i < rows * columns; i++) result.got[i] *= factor;
    return result;
}

/* Gives an element an error of 1 to 2 times `size`, which has nothing in common with that of any other. */
static void spoil(matrix *tensor, int position, double size) {
    tensor->got[position] += size * (1 + sec_hash_fraction(sec_hash(2, (uint64_t)position)));
}

static void spoil_columns(matrix *tensor, int first, int end) {
    for (int row = 0; row < tensor->rows; row++)
        for (int column = first; column < end; column++) spoil(tensor, row * tensor->columns + column, 1);
}

static void spoil_rows(matrix *tensor, int first, int end) {
    for (int i = first * tensor->columns; i < end * tensor->columns; i++) spoil(tensor, i, 1);
}

/* Runs the pattern finder, which fills `finding`. */
static sec_pattern_summary find(const matrix *tensor) {
    const secant_dtype dtype = tensor->is_integer ? SECANT_I32 : SECANT_F32;
    const secant_tensor shape = sec_tensor(NULL, dtype, 2, (const int64_t[]){tensor->rows, tensor->columns});
    const sec_comparison comparison = {
        .shape = &shape,
        .got = tensor->got,
        .expected = tensor->expected,
        .bound = tensor->bound,
        .precision = sec_storage_precision(SECANT_F32),
        .gates = {0, tensor->gates},
        .axis_name = {tensor->row_dimension},
        .is_time = {tensor->is_time},
    };

    finding = (sec_finding){0};
    return sec_find_pattern(&comparison, &finding);
}

/* Returns whether a matrix gets a diagnosis, with that confidence, and with an explanation that contains `words`. */
static bool is_diagnosed(matrix tensor, sec_diagnosis diagnosis, sec_confidence confidence, const char *words) {
    find(&tensor);
    return finding.diagnosis == diagnosis && finding.confidence == confidence && strstr(finding.why, words);
}

static bool has_no_pattern(matrix tensor) {
    return is_diagnosed(tensor, SEC_UNKNOWN, SEC_NO_PATTERN, "") && finding.why[0] == '\0';
}

static void test_factors(void) {
    OK(is_diagnosed(scaled_matrix(ROWS, COLUMNS, 0), SEC_ZERO, SEC_CERTAIN, "it is exactly zero"), "zero");
    OK(is_diagnosed(scaled_matrix(ROWS, COLUMNS, -1), SEC_SIGN, SEC_CERTAIN, "the opposite sign"), "sign");
    OK(is_diagnosed(scaled_matrix(ROWS, COLUMNS, 1.2345), SEC_SCALE, SEC_CERTAIN, "it is 1.2345 times"),
       "scale, with its factor");

    find(&(matrix){.rows = 1, .columns = 1, .got = {1e-9}, .expected = {1}, .bound = {1e-6}});
    OK(finding.diagnosis != SEC_ZERO, "nearly zero is not zero");

    matrix scattered = correct_matrix(ROWS, COLUMNS);
    for (int i = 0; i < ELEMENTS; i += 7) scattered.got[i] *= 2;
    OK(is_diagnosed(scattered, SEC_SCALE, SEC_LIKELY, "where it is wrong, it is 2 times"),
       "a factor in scattered elements is only likely");
}

static void test_rearrangements(void) {
    matrix written = correct_matrix(ROWS, COLUMNS);
    matrix read = correct_matrix(ROWS, COLUMNS);
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            written.got[column * ROWS + row] = written.expected[row * COLUMNS + column];
            read.got[row * COLUMNS + column] = read.expected[column * ROWS + row];
        }
    }
    OK(is_diagnosed(written, SEC_TRANSPOSED, SEC_CERTAIN, "axes 0 and 1"), "transposed, when it was written so");
    OK(is_diagnosed(read, SEC_TRANSPOSED, SEC_CERTAIN, "axes 0 and 1"), "transposed, when it was read so");

    matrix left = correct_matrix(ROWS, COLUMNS);
    for (int i = 0; i < ELEMENTS; i++) left.got[i] = i % COLUMNS < COLUMNS - 1 ? left.expected[i + 1] : 0;
    OK(is_diagnosed(left, SEC_SHIFTED, SEC_CERTAIN, "axis 1, place i holds the value of place i+1"),
       "shifted along the rows");

    matrix down = correct_matrix(ROWS, COLUMNS);
    down.row_dimension = "n";
    for (int i = 2 * COLUMNS; i < ELEMENTS; i++) down.got[i] = down.expected[i - 2 * COLUMNS];
    OK(is_diagnosed(down, SEC_SHIFTED, SEC_CERTAIN, "axis 0 (n), place i holds the value of place i-2"),
       "shifted down the columns, with the dimension's name");
}

/* The 12 columns are 4 gates of 3. */
static void test_gates(void) {
    matrix one_wrong = correct_matrix(ROWS, COLUMNS);
    spoil_columns(&one_wrong, 3, 6);
    OK(has_no_pattern(one_wrong), "wrong columns in the middle are no pattern");
    one_wrong.gates = 4;
    OK(is_diagnosed(one_wrong, SEC_GATE, SEC_CERTAIN, "only block 1 (f) is wrong"), "gate, if they are one");

    spoil(&one_wrong, 0, 1);
    OK(has_no_pattern(one_wrong), "but not if another gate has an error too");

    static const int source_gate[] = {0, 2, 1, 3};
    matrix permuted = correct_matrix(ROWS, COLUMNS);
    permuted.gates = 4;
    for (int i = 0; i < ELEMENTS; i++) {
        const int gate = i % COLUMNS / 3;
        permuted.got[i] = permuted.expected[i + 3 * (source_gate[gate] - gate)];
    }
    OK(is_diagnosed(permuted, SEC_GATE, SEC_CERTAIN, "the order 0, 2, 1, 3"), "gate, with the order of swapped gates");
}

static void test_time_steps(void) {
    matrix first = correct_matrix(ROWS, COLUMNS);
    spoil_rows(&first, 0, 1);
    first.row_dimension = "t";
    OK(has_no_pattern(first), "a wrong first row is no pattern, whatever the dimension's name");
    first.is_time = true;
    OK(is_diagnosed(first, SEC_TIMESTEP, SEC_CERTAIN, "only time step 0 of 6"), "timestep, if the rows are time");

    matrix last = correct_matrix(ROWS, COLUMNS);
    last.is_time = true;
    spoil_rows(&last, 4, ROWS);
    OK(is_diagnosed(last, SEC_TIMESTEP, SEC_CERTAIN, "time steps 4 to 5 of 6"), "timestep comes before tail");
}

static void test_tails(void) {
    matrix remainder = correct_matrix(ROWS, COLUMNS);
    for (int i = 0; i < ELEMENTS; i++)
        if (i % COLUMNS >= 8) remainder.got[i] = 0;
    OK(is_diagnosed(remainder, SEC_TAIL, SEC_CERTAIN, "the first 8 places are right and the last 4 wrong, and zero"),
       "tail, of each row");

    matrix flat = correct_matrix(ROWS, COLUMNS);
    for (int i = 64; i < ELEMENTS; i++) spoil(&flat, i, 1);
    OK(is_diagnosed(flat, SEC_TAIL, SEC_CERTAIN, "in memory, the first 64 places"), "tail, of the whole buffer");

    matrix long_tail = correct_matrix(ROWS, COLUMNS);
    spoil_columns(&long_tail, 4, COLUMNS);
    OK(is_diagnosed(long_tail, SEC_TAIL, SEC_CERTAIN, "the first 4 places"), "a long tail may start after a vector");
    spoil_columns(&long_tail, 3, 4);
    OK(has_no_pattern(long_tail), "but not inside one");
}

/* Returns a matrix whose elements are off by 2^-bits of their value, up and down in turn. */
static matrix imprecise_matrix(int rows, int columns, int bits) {
    matrix result = correct_matrix(rows, columns);
    for (int i = 0; i < rows * columns; i++) result.got[i] *= 1 + ldexp((i + i / columns) % 2 ? 1 : -1, -bits);
    return result;
}

static bool is_slight(matrix tensor) {
    return find(&tensor).is_slight;
}

static void test_slight_errors(void) {
    OK(is_slight(imprecise_matrix(ROWS, COLUMNS, 9)), "an error in the ninth bit is slight");
    OK(has_no_pattern(imprecise_matrix(ROWS, COLUMNS, 9)), "which alone does not show it to be rounding");
    OK(!is_slight(imprecise_matrix(ROWS, COLUMNS, 6)), "6 bits are too few for any dtype to explain");

    matrix one_wrong = correct_matrix(ROWS, COLUMNS);
    spoil(&one_wrong, 5, 1e-3);
    OK(!is_slight(one_wrong), "nor does lost precision explain a small error in a single element");

    matrix marginal = imprecise_matrix(ROWS, COLUMNS, 12);
    for (int i = 0; i < ELEMENTS; i++) marginal.bound[i] = ldexp(marginal.expected[i], -12) * (i < 60 ? 1.2 : 0.8);
    OK(has_no_pattern(marginal), "an error that is everywhere is no tail, though only the last row is out of bounds");
}

/* Returns a matrix with bounds of 2%, and noise of up to a fifth of that. */
static matrix noisy_matrix(void) {
    matrix result = correct_matrix(ROWS, COLUMNS);
    for (int i = 0; i < ELEMENTS; i++) {
        result.bound[i] = 0.02 * result.expected[i];
        result.got[i] += result.bound[i] * 0.4 * (sec_hash_fraction(sec_hash(3, (uint64_t)i)) - 0.5);
    }
    return result;
}

static void test_factors_within_the_bounds(void) {
    OK(has_no_pattern(noisy_matrix()), "noise is no factor");

    matrix whole = noisy_matrix();
    for (int i = 0; i < ELEMENTS; i++) whole.got[i] *= 1.01;
    OK(find(&whole).counts.wrong == 0 && is_diagnosed(whole, SEC_SCALE, SEC_LIKELY, "it is 1.01"),
       "a common factor shows though no element is out of bounds");
    OK(finding.got > 1.01 * finding.expected, "and the finding points at an element that shows it");

    matrix column = noisy_matrix();
    for (int i = 7; i < ELEMENTS; i += COLUMNS) column.got[i] *= 0.985;
    OK(is_diagnosed(column, SEC_SCALE, SEC_LIKELY, "column 7 of 12 is 0.98") && finding.index[1] == 7,
       "so does a factor on one column");

    matrix row = noisy_matrix();
    for (int i = 2 * COLUMNS; i < 3 * COLUMNS; i++) row.got[i] *= 1.012;
    OK(is_diagnosed(row, SEC_SCALE, SEC_LIKELY, "row 2 of 6 is 1.01") && finding.index[0] == 2, "or on one row");

    matrix each_row = correct_matrix(ROWS, COLUMNS);
    for (int r = 0; r < ROWS; r++)
        for (int c = 0; c < COLUMNS; c++) each_row.got[r * COLUMNS + c] *= 1 + 1e-3 * (r + 1);
    OK(is_diagnosed(each_row, SEC_SCALE, SEC_LIKELY, "each row is off by a factor of its own, from 1.001 to 1.006"),
       "each row may have its own");
}

static matrix indices(void) {
    matrix result = {.rows = 1, .columns = COLUMNS, .is_integer = true};
    for (int i = 0; i < COLUMNS; i++) {
        result.expected[i] = 50000 + (double)(sec_hash(4, (uint64_t)i) % 1000);
        result.got[i] = result.expected[i];
        result.bound[i] = 0.25;
    }
    return result;
}

static void test_integers(void) {
    matrix one_based = indices();
    for (int i = 0; i < COLUMNS; i++) one_based.got[i]++;
    OK(is_diagnosed(one_based, SEC_UNKNOWN, SEC_NO_PATTERN, "every value is too large by 1"),
       "integers that are off by 1");

    matrix doubled = indices();
    doubled.expected[0] = 50257;
    for (int i = 0; i < COLUMNS; i++) doubled.got[i] = 2 * doubled.expected[i];
    find(&doubled);

    char text[1024] = "";
    sec_finding_details(&finding, text, sizeof text);
    OK(strcmp(text, "first at [0, 0]: got 100514, expected 50257\nlooks like: unknown: integers must match exactly") ==
           0,
       "integers are printed whole, and have no factor");
}

static void test_the_worst_element(void) {
    matrix tensor = correct_matrix(ROWS, COLUMNS);
    OK(find(&tensor).counts.wrong == 0 && has_no_pattern(tensor), "a correct matrix has no pattern");
    OK(!finding.has_index, "and no worst element");

    matrix partly_known = noisy_matrix();
    partly_known.bound[2] = INFINITY;
    OK(has_no_pattern(partly_known) && !finding.has_index, "nor is a right element the worst while another is unknown");

    spoil_rows(&tensor, 0, ROWS);
    OK(find(&tensor).counts.wrong == ELEMENTS && has_no_pattern(tensor), "nor has one with unrelated values");

    const int position = 2 * COLUMNS + 7;
    tensor.got[position] = tensor.expected[position] + 0.5;
    tensor.bound[position] = BOUND / 10;
    find(&tensor);
    OK(finding.rank == 2 && finding.index[0] == 2 && finding.index[1] == 7 && finding.got == tensor.got[position] &&
           finding.expected == tensor.expected[position] && finding.bound == BOUND / 10,
       "the worst element has the largest error against its own bound");

    tensor.got[COLUMNS + 3] = NAN;
    find(&tensor);
    OK(finding.diagnosis == SEC_NONFINITE && finding.index[0] == 1 && finding.index[1] == 3, "nonfinite, at the NaN");
}

static void test_confidence_with_few_elements(void) {
    OK(is_diagnosed(scaled_matrix(1, 2, -1), SEC_SIGN, SEC_POSSIBLE, ""), "a sign in two elements is only possible");
    OK(is_diagnosed(scaled_matrix(1, 3, -1), SEC_SIGN, SEC_CERTAIN, ""), "and in three it is certain");
    OK(is_diagnosed(scaled_matrix(1, 1, 2), SEC_SCALE, SEC_POSSIBLE, ""), "one element supports a round factor");

    const matrix single = scaled_matrix(1, 1, 1.2345);
    const sec_factor factor = find(&single).factor;
    OK(has_no_pattern(single) && factor.fits && fabs(factor.value - 1.2345) < 1e-12,
       "it supports no other, though the summary has the factor");

    matrix short_row = correct_matrix(1, 3);
    spoil_columns(&short_row, 2, 3);
    OK(is_diagnosed(short_row, SEC_TAIL, SEC_POSSIBLE, ""), "a tail after two right elements is only possible");
}

static void test_elements_that_say_nothing(void) {
    matrix partly_known = scaled_matrix(ROWS, COLUMNS, 2);
    for (int i = 0; i < ELEMENTS; i += 3) {
        partly_known.got[i] = NAN;
        partly_known.bound[i] = INFINITY;
    }
    const sec_element_counts counts = find(&partly_known).counts;
    OK(counts.known == 48 && counts.wrong == 48 && counts.right == 0, "unknown elements are not counted");
    OK(is_diagnosed(partly_known, SEC_SCALE, SEC_CERTAIN, "it is 2 times") && finding.index[1] % 3 != 0,
       "they neither hide a pattern, nor are the worst element");

    for (int i = 0; i < ELEMENTS; i++) partly_known.bound[i] = INFINITY;
    OK(has_no_pattern(partly_known) && !finding.has_index, "with none known there is no pattern and no index");

    matrix mostly_zero = {.rows = 1, .columns = 4, .got = {0, 0, -1, -2}, .expected = {0, 0, 1, 2}};
    OK(find(&mostly_zero).counts.informative == 2 && is_diagnosed(mostly_zero, SEC_SIGN, SEC_POSSIBLE, ""),
       "elements that are rightly zero add no confidence");
}

int main(void) {
    test_factors();
    test_rearrangements();
    test_gates();
    test_time_steps();
    test_tails();
    test_slight_errors();
    test_factors_within_the_bounds();
    test_integers();
    test_the_worst_element();
    test_confidence_with_few_elements();
    test_elements_that_say_nothing();
    return tap_done();
}
