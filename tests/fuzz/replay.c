/* Gives files to a fuzz target without libFuzzer, and prints the names of those that it accepts. */
#include "tests/fuzz/targets.h"

#include <stdio.h>

enum { MAX_INPUT_SIZE = 1 << 20, EXIT_ERROR = 2 };

/* Returns false if the file cannot be opened. */
static bool replay_file(const fuzz_target *target, const char *path) {
    FILE *file = fopen(path, "re");
    if (!file) return false;

    static uint8_t bytes[MAX_INPUT_SIZE];
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);

    if (target->accepts(bytes, size)) puts(path);
    return true;
}

int main(int argc, char **argv) {
    const fuzz_target *target = argc > 1 ? fuzz_target_named(argv[1]) : NULL;
    if (!target) {
        fputs("usage: replay TARGET FILE...\n", stderr);
        return EXIT_ERROR;
    }

    for (int k = 2; k < argc; k++) {
        if (!replay_file(target, argv[k])) {
            perror(argv[k]);
            return EXIT_ERROR;
        }
    }
    return 0;
}
