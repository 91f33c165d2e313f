#include "run/train/training.h"

#include "core/text.h"
#include "run/common/compile.h"

#include <inttypes.h>
#include <math.h>

int sec_training_config(const sec_training_flags *flags, sec_checkpoint *checkpoint, sec_config *config,
                        sec_pool *pool) {
    *config = flags->config;
    if (!flags->resume) return sec_config_apply_defaults(config, flags->given), 0;
    SEC_TRY(sec_checkpoint_open(checkpoint, flags->resume));
    *config = checkpoint->config;
    if (sec_config_is_given(flags->given, offsetof(sec_config, devices))) config->threads = 0;
    return sec_config_override(config, &flags->config, flags->given, pool);
}

int sec_training_plugins(const sec_training_flags *flags, sec_plugin_set *overlay) {
    for (int k = 0; k < flags->plugins.count; k++) {
        const char *source = flags->plugins.item[k];
        sec_build build = {"", ""};
        int status = sec_is_source(source) ? sec_compile(&build, source, &flags->compiler_flags) : 0;
        if (!status) status = sec_plugin_set_load(overlay, sec_is_source(source) ? build.library : source, source);
        sec_build_remove(&build);
        SEC_TRY(status);
    }
    return 0;
}

void sec_put_curve(sec_result *result, const char *key, const double *values, int64_t first_step, int64_t count) {
    enum { POINTS = 200 };
    char text[48 * POINTS + 4] = "[";
    const int64_t points = SEC_MIN(count, POINTS);
    for (int64_t p = 0; p < points; p++) {
        const int64_t first = p * count / points, end = (p + 1) * count / points;
        double sum = 0;
        for (int64_t k = first; k < end; k++) sum += values[k];
        if (isfinite(sum))
            SEC_APPEND(text, "%s[%" PRId64 ", %.6g]", text[1] ? ", " : "", first_step + end,
                       sum / (double)(end - first));
    }
    SEC_APPEND(text, "]");
    sec_put_json(result, key, text);
}
