/* Applies the rules of --rtol, --atol and --ulps. */
#include "run/diff/settings.h"

#include "core/text.h"
#include "run/common/name_glob.h"

#include <string.h>

/* Sets `value` by the last rule whose glob matches the tensor, or if none does by the last rule that has no glob. */
static int apply_rules(const char *flag, const sec_words *rules, const char *tensor_name, double *value) {
    bool has_matched_glob = false;
    for (int i = 0; i < rules->count; i++) {
        const char *rule = rules->item[i];
        const char *equals = strrchr(rule, '=');

        double number;
        if (!sec_parse_real(equals ? equals + 1 : rule, &number) || number < 0)
            return SEC_FAIL("--%s takes X or GLOB=X, with X a number from 0 up, not '%s'", flag, rule);

        if (!equals) {
            if (!has_matched_glob) *value = number;
            continue;
        }

        char glob[1024];
        SEC_PRINT(glob, "%.*s", (int)(equals - rule), rule);
        if (sec_glob_matches(glob, tensor_name)) {
            *value = number;
            has_matched_glob = true;
        }
    }
    return 0;
}

int sec_diff_tolerance(const sec_diff_settings *settings, const char *tensor_name, sec_tolerance *tolerance) {
    *tolerance = (sec_tolerance){.nan_equal = settings->nan_equal};
    SEC_TRY(apply_rules("rtol", &settings->rtol, tensor_name, &tolerance->rtol));
    SEC_TRY(apply_rules("atol", &settings->atol, tensor_name, &tolerance->atol));
    return apply_rules("ulps", &settings->ulps, tensor_name, &tolerance->ulps);
}
