#include "run/common/amounts.h"

#include "core/text.h"

enum { BYTES_PER_KIB = 1024 };

void sec_append_byte_size(char *text, size_t size, double bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    int unit = 0;
    double amount = bytes;
    while (amount >= BYTES_PER_KIB && unit + 1 < SEC_COUNT(units)) {
        amount /= BYTES_PER_KIB;
        unit++;
    }

    const int decimals = unit == 0 ? 0 : 1;
    sec_append(text, size, "%.*f %s", decimals, amount, units[unit]);
}
