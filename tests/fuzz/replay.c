/* Gives files to a target without libFuzzer, and prints the names of those that it accepts. */
#include "tests/fuzz/targets.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **words) {
    static uint8_t bytes[1 << 20];
    const fuzz_target *target = fuzz_targets;
    while (count > 1 && target->name && strcmp(target->name, words[1]) != 0) target++;
    if (count < 2 || !target->name) return fputs("usage: replay TARGET FILE...\n", stderr), 2;
    for (int k = 2; k < count; k++) {
        FILE *file = fopen(words[k], "re");
        if (!file) return perror(words[k]), 2;
        const size_t size = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        if (target->accepts(bytes, size)) puts(words[k]);
    }
    return 0;
}
