#include "store/folder/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char DIGITS[] = "0123456789";
static const char INDEX_SUFFIX[] = ".index.json";

enum { MOST_SHARD_DIGITS = 6, LEAST_DIGITS_OF_STEP = 3 };

bool sec_find_shard_number(const char *name, sec_shard_number *shard) {
    static const char separator[] = "-of-";
    const char *middle = strstr(name, separator);
    if (!middle) return false;

    const char *first = middle;
    while (first > name && isdigit((unsigned char)first[-1])) first--;
    const char *count = middle + strlen(separator);
    const int count_digits = (int)strspn(count, DIGITS);

    *shard = (sec_shard_number){
        .start = (int)(first - name),
        .digits = (int)(middle - first),
        .number = strtol(first, NULL, 10),
        .count = strtol(count, NULL, 10),
        .end = (int)(count - name) + count_digits,
    };
    const bool are_short = shard->digits <= MOST_SHARD_DIGITS && count_digits <= MOST_SHARD_DIGITS;
    return shard->digits > 0 && are_short && shard->count > 0 && shard->number <= shard->count;
}

const char *sec_extension_of(const char *name) {
    const char *dot = strrchr(name, '.');
    const bool is_word = dot && isalpha((unsigned char)dot[1]) && !strpbrk(dot, "-_=");
    return is_word ? dot + 1 : "";
}

bool sec_is_index_name(const char *name) {
    const char *index = strstr(name, ".index.");
    return index && strcmp(sec_extension_of(name), "json") == 0 && strlen(name) > strlen(INDEX_SUFFIX);
}

int sec_stem_length(const char *name) {
    sec_shard_number shard;
    if (sec_find_shard_number(name, &shard)) return shard.start > 0 ? shard.start - 1 : 0;

    /* An index is named after its shards, as model.safetensors.index.json is. */
    const char *end = sec_is_index_name(name) ? strstr(name, ".index.") : name + strlen(name);
    const char *dot = memrchr(name, '.', (size_t)(end - name));
    return (int)(dot && *sec_extension_of(name) ? dot - name : end - name);
}

bool sec_is_among(const char *const *words, const char *text, size_t length) {
    for (; *words; words++)
        if (strlen(*words) == length && strncasecmp(*words, text, length) == 0) return true;
    return false;
}

bool sec_holds_any(const char *name, const char *const *words) {
    for (; *words; words++)
        if (strcasestr(name, *words)) return true;
    return false;
}

bool sec_names_training_state(const char *name) {
    return sec_holds_any(name, SEC_WORDS("optim", "scheduler", "rng_state", "random_states", "scaler.", "scaler/",
                                         "training_args", "global_step", "callbacks/"));
}

bool sec_differ_only_in_digits(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (*a != *b) return false;
        if (*a == '\0') return true;
    }
}

static size_t longest_whole_number(const char *text) {
    size_t longest = 0;
    while (*text) {
        const size_t digits = strspn(text, DIGITS);
        const bool has_fraction = digits > 0 && text[digits] == '.';
        if (digits > longest) longest = digits;
        text += has_fraction ? digits + 1 + strspn(text + digits + 1, DIGITS) : digits + (digits == 0);
    }
    return longest;
}

bool sec_has_step_word(const char *name) {
    return sec_holds_any(name, SEC_WORDS("checkpoint", "ckpt", "step", "epoch", "iter"));
}

bool sec_names_a_step(const char *stem, bool is_beside_weights) {
    const size_t digits = longest_whole_number(stem);
    if (is_beside_weights && sec_holds_any(stem, SEC_WORDS("global_step"))) return false;
    if (digits > 0 && sec_has_step_word(stem)) return true;
    if (sec_holds_any(stem, SEC_WORDS("rank", "rng_state", "random_states", "consolidated", "shard"))) return false;
    if (is_beside_weights) return digits >= LEAST_DIGITS_OF_STEP;
    return digits > 0 || sec_holds_any(stem, SEC_WORDS("best", "last", "final"));
}
