/* Evaluates and inspects extents. */
#include "ops/extent.h"

int64_t sec_extent_value(const sec_extent *extent, const int64_t *dims) {
    int64_t sum = 0;
    for (int t = 0; t < extent->terms; t++) {
        const sec_term *term = &extent->term[t];

        int64_t product = term->coefficient;
        for (int f = 0; f < term->factors; f++)
            if (__builtin_mul_overflow(product, dims[term->dim[f]], &product)) return -1;

        if (__builtin_add_overflow(sum, product / term->divisor, &sum)) return -1;
    }
    return sum < 0 ? 0 : sum;
}

bool sec_extent_uses(const sec_extent *extent, int dim) {
    for (int t = 0; t < extent->terms; t++)
        for (int f = 0; f < extent->term[t].factors; f++)
            if (extent->term[t].dim[f] == dim) return true;
    return false;
}

int sec_extent_dim(const sec_extent *extent, int64_t *blocks) {
    const sec_term *term = &extent->term[0];
    *blocks = term->coefficient;

    const bool is_multiple_of_one_dim = extent->terms == 1 && term->factors == 1 && term->divisor == 1;
    return is_multiple_of_one_dim ? term->dim[0] : -1;
}
