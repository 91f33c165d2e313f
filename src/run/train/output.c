/* Names a run's checkpoints, and sees that none overwrites its data, or another file without a word. */
#include "run/train/output.h"

#include "core/shortage.h"
#include "core/text.h"
#include "run/common/series.h"
#include "store/replace.h"
#include "train/checkpoint.h"
#include "train/save_restore.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

int sec_open_training_output(sec_trainer *trainer, sec_training_output *output) {
    const sec_trainer_setup setup = sec_trainer_setup_of(trainer);
    const sec_config *config = setup.config;
    if (!config->out || setup.rank != 0) return 0;

    SEC_TRY(check_can_save(trainer, config->out, config->steps));
    SEC_TRY(sec_reserve_file(config->out, &output->reservation));
    if (!config->save_every || !sec_is_series(config->out)) return 0;

    const int64_t saves_so_far = sec_trainer_steps(trainer) / config->save_every;
    for (int64_t k = 1; k <= NAMES_TRIED; k++) {
        const int64_t step = (saves_so_far + k) * config->save_every;
        if (step > config->steps) break;
        SEC_TRY(check_can_save(trainer, config->out, step));
    }
    return 0;
}

void sec_close_training_output(sec_training_output *output) {
    sec_temporary_remove(&output->reservation);
}

static const char *next_warning_separator(const sec_training_output *output) {
    return *output->warnings ? "\n" : "";
}

static int keep_under_another_name(const char *path, sec_training_output *output) {
    char target[PATH_MAX];
    struct stat info;
    const bool is_link = lstat(path, &info) == 0 && S_ISLNK(info.st_mode) && realpath(path, target);
    if (!is_link) SEC_PRINT(target, "%s", path);

    char kept[PATH_MAX];
    SEC_PRINT(kept, "%s.kept", target);
    for (int number = 2; lstat(kept, &info) == 0; number++) SEC_PRINT(kept, "%s.kept-%d", target, number);
    if (rename(target, kept) != 0) return SEC_FAIL("cannot move %s out of the way: %s", path, strerror(errno));

    /* So that a link still leads to a file. */
    if (is_link) mknod(target, S_IFREG | 0666, 0);
    SEC_APPEND(output->warnings, "%s%s was no checkpoint of Secant's, and is kept as %s",
               next_warning_separator(output), path, kept);
    return 0;
}

/* Sees to a file that this run has not written, before the checkpoint of `step` replaces it. */
static int make_way(const char *path, int64_t step, sec_training_output *output) {
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0) return 0;

    sec_checkpoint old;
    const bool is_ours = sec_checkpoint_open(&old, path) == 0;
    sec_checkpoint_close(&old);
    if (!is_ours && sec_shortages() > 0) return SEC_FAIL("out of memory");
    if (!is_ours) return keep_under_another_name(path, output);

    if (old.step > step)
        SEC_APPEND(output->warnings, "%s%s held a longer run, of %" PRId64 " steps, and has been replaced",
                   next_warning_separator(output), path, old.step);
    return 0;
}

static int save_as(sec_trainer *trainer, const char *pattern, sec_training_output *output) {
    const int64_t step = sec_trainer_steps(trainer);
    if (*output->path && output->step == step) return 0;

    char path[PATH_MAX];
    SEC_TRY(name_checkpoint(trainer, pattern, step, path));
    const bool writes_new_name = sec_trainer_setup_of(trainer).rank == 0 && strcmp(path, output->path) != 0;
    if (writes_new_name) SEC_TRY(make_way(path, step, output));
    SEC_TRY(sec_trainer_save(trainer, path));

    SEC_PRINT(output->path, "%s", path);
    output->step = step;
    return 0;
}

int sec_save_training_output(sec_trainer *trainer, sec_training_output *output) {
    const char *out = sec_trainer_setup_of(trainer).config->out;
    return out ? save_as(trainer, out, output) : 0;
}

int sec_save_interrupted_training(sec_trainer *trainer, sec_training_output *output) {
    if (sec_trainer_setup_of(trainer).config->out) return sec_save_training_output(trainer, output);

    const int64_t step = sec_trainer_steps(trainer);
    char path[PATH_MAX];
    SEC_PRINT(path, "secant-interrupted-%" PRId64 ".h5", step);
    for (int number = 2; access(path, F_OK) == 0; number++)
        SEC_PRINT(path, "secant-interrupted-%" PRId64 "-%d.h5", step, number);
    return save_as(trainer, path, output);
}
