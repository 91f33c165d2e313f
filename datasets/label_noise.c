/* Draws label noise from a hash, so that it needs no state. */
#include "datasets/label_noise.h"

#include "core/random.h"

int64_t sec_noisy_label(const sec_data_settings *settings, uint64_t label_id, int64_t label, int64_t classes) {
    if (settings->label_noise == 0) return label;

    /* The complement keeps these draws apart from those that tasks make with the seed itself. */
    const uint64_t draw = sec_hash(~(uint64_t)settings->seed, label_id);
    const bool is_replaced = sec_hash_fraction(draw) < settings->label_noise;
    return is_replaced ? (int64_t)(sec_hash(draw, 0) % (uint64_t)classes) : label;
}
