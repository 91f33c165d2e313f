#include "core/shortage.h"

static atomic_int own_counter;
static atomic_int *shortages = &own_counter;

void sec_note_shortage(void) {
    atomic_fetch_add(shortages, 1);
}

int sec_shortages(void) {
    return atomic_load(shortages);
}

void sec_count_shortages_in(atomic_int *counter) {
    atomic_fetch_add(counter, sec_shortages());
    shortages = counter;
}
