/* Names a run's checkpoints, and sees that none overwrites its data. */
#include "run/train/output.h"

#include "core/text.h"
#include "run/common/series.h"
#include "store/replace.h"
#include "train/save_restore.h"

#include <inttypes.h>
#include <unistd.h>

/* Of the names in a series, this many are tried in advance, besides the last. */
enum { NAMES_TRIED = 100 };

/* Gives the name of a step's checkpoint. Fails if that is one of the files of data. */
static int name_checkpoint(const sec_trainer *trainer, const char *pattern, int64_t step, char path[PATH_MAX]) {
    sec_series_name(pattern, step, path, PATH_MAX);

    const sec_dataset *data = sec_trainer_setup_of(trainer).data;
    for (int64_t k = 0; k < data->files; k++)
        if (sec_same_file(path, data->paths[k])) return SEC_FAIL("--out %s would overwrite the data", path);
    return 0;
}

static int check_can_save(sec_trainer *trainer, const char *pattern, int64_t step) {
    char path[PATH_MAX];
    SEC_TRY(name_checkpoint(trainer, pattern, step, path));
    return sec_can_replace(path, sec_trainer_checkpoint_size(trainer));
}

int sec_check_training_output(sec_trainer *trainer) {
    const sec_trainer_setup setup = sec_trainer_setup_of(trainer);
    const sec_config *config = setup.config;
    if (!config->out || setup.rank != 0) return 0;

    SEC_TRY(check_can_save(trainer, config->out, config->steps));
    if (!config->save_every || !sec_is_series(config->out)) return 0;

    const int64_t saves_so_far = sec_trainer_steps(trainer) / config->save_every;
    for (int64_t k = 1; k <= NAMES_TRIED; k++) {
        const int64_t step = (saves_so_far + k) * config->save_every;
        if (step > config->steps) break;
        SEC_TRY(check_can_save(trainer, config->out, step));
    }
    return 0;
}

static int save_as(sec_trainer *trainer, const char *pattern, sec_saved_checkpoint *latest) {
    const int64_t step = sec_trainer_steps(trainer);
    if (*latest->path && latest->step == step) return 0;

    char path[PATH_MAX];
    SEC_TRY(name_checkpoint(trainer, pattern, step, path));
    SEC_TRY(sec_trainer_save(trainer, path));

    SEC_PRINT(latest->path, "%s", path);
    latest->step = step;
    return 0;
}

int sec_save_training_output(sec_trainer *trainer, sec_saved_checkpoint *latest) {
    const char *out = sec_trainer_setup_of(trainer).config->out;
    return out ? save_as(trainer, out, latest) : 0;
}

int sec_save_interrupted_training(sec_trainer *trainer, sec_saved_checkpoint *latest) {
    if (sec_trainer_setup_of(trainer).config->out) return sec_save_training_output(trainer, latest);

    const int64_t step = sec_trainer_steps(trainer);
    char path[PATH_MAX];
    SEC_PRINT(path, "secant-interrupted-%" PRId64 ".h5", step);
    for (int number = 2; access(path, F_OK) == 0; number++)
        SEC_PRINT(path, "secant-interrupted-%" PRId64 "-%d.h5", step, number);
    return save_as(trainer, path, latest);
}
