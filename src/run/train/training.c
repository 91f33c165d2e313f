/* Turns the flags of a training command into a configuration and a set of plug-ins. */
#include "run/train/training.h"

#include "run/common/compile.h"

int sec_training_config(const sec_training_flags *flags, sec_checkpoint *checkpoint, sec_config *config,
                        sec_pool *pool) {
    if (!flags->resume) {
        *config = flags->config;
        sec_config_apply_defaults(config, flags->given);
        return 0;
    }

    SEC_TRY(sec_checkpoint_open(checkpoint, flags->resume));
    *config = checkpoint->config;

    /* The saved number of threads suited the saved devices. */
    if (sec_config_is_given(flags->given, offsetof(sec_config, devices))) config->threads = 0;
    return sec_config_override(config, &flags->config, flags->given, pool);
}

static int load_plugin(sec_plugin_set *plugins, const char *path, const sec_words *compiler_flags) {
    if (!sec_is_source(path)) return sec_plugin_set_load(plugins, path, path);

    sec_build build = {0};
    int status = sec_compile(&build, path, compiler_flags, NULL);
    if (!status) status = sec_plugin_set_load(plugins, build.library, path);
    sec_build_remove(&build);
    return status;
}

int sec_training_plugins(const sec_training_flags *flags, sec_plugin_set *plugins) {
    for (int k = 0; k < flags->plugins.count; k++)
        SEC_TRY(load_plugin(plugins, flags->plugins.item[k], &flags->compiler_flags));
    return 0;
}
