/* The tasks `rows` and `images`, which classify the images of IDX files. In `rows` a recurrent model reads a row of
 * pixels at each step; in `images` a feed-forward model reads all the pixels at once. */
#include "datasets/examples.h"
#include "datasets/idx.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Where Debian's package puts Fashion-MNIST. */
static const char DEFAULT_FOLDER[] = "/usr/share/datasets/fashion-mnist";

typedef struct {
    sec_example_set set;
    int64_t height;
    int64_t width;
} labelled_images;

/* Returns a path in whose file name the last `word` is replaced, if it has one. Returns NULL if `path` is NULL, or if
 * memory runs out. */
static const char *replace_in_file_name(const char *path, const char *word, const char *replacement, sec_pool *pool) {
    if (!path) return NULL;

    const char *last = NULL;
    for (const char *found = strstr(basename(path), word); found; found = strstr(found + 1, word)) last = found;
    if (!last) return path;

    return sec_pool_print(pool, "%.*s%s%s", (int)(last - path), path, replacement, last + strlen(word));
}

/* Reads the labels of the images at `path`. Those of train-images-idx3-ubyte are in train-labels-idx1-ubyte. */
static int read_labels(sec_dataset *data, const char *path, int64_t image_count, sec_idx_array *labels) {
    const char *labels_path = replace_in_file_name(path, "images", "labels", &data->pool);
    labels_path = replace_in_file_name(labels_path, "idx3", "idx1", &data->pool);
    if (!labels_path || strcmp(labels_path, path) == 0)
        return SEC_FAIL("the labels of %s are found by its name, which must contain \"images\"", path);

    SEC_TRY(sec_idx_read(data, labels_path, SEC_IDX_LABELS, labels));
    if (labels->shape[0] != image_count)
        return SEC_FAIL("%s has %" PRId64 " images, and %s has %" PRId64 " labels", path, image_count, labels_path,
                        labels->shape[0]);
    return 0;
}

/* Reads images and their labels, and raises the dataset's number of classes to cover the labels. */
static int read_labelled_images(sec_dataset *data, const char *path, labelled_images *images) {
    sec_idx_array pixels;
    SEC_TRY(sec_idx_read(data, path, SEC_IDX_IMAGES, &pixels));
    const int64_t count = pixels.shape[0];
    const int64_t height = pixels.shape[1];
    const int64_t width = pixels.shape[2];

    sec_idx_array labels;
    SEC_TRY(read_labels(data, path, count, &labels));

    sec_example *examples = SEC_NEW(&data->pool, sec_example, count);
    if (!examples) return SEC_FAILED;
    for (int64_t k = 0; k < count; k++) {
        examples[k] = (sec_example){
            .steps = pixels.values + k * height * width,
            .length = data->form.is_feedforward ? 1 : height,
            .label = labels.values[k],
        };
        data->form.classes = SEC_MAX(data->form.classes, examples[k].label + 1);
    }

    *images = (labelled_images){.set = {.examples = examples, .count = count}, .height = height, .width = width};
    return 0;
}

/* Returns the path of a folder's images for a split, "train" or "t10k", in any of the usual spellings; or NULL. */
static const char *find_images(const char *folder, const char *split, sec_pool *pool) {
    static const char *const endings[] = {"-idx3-ubyte", "-idx3-ubyte.gz", ".idx3-ubyte", ".idx3-ubyte.gz"};

    for (int k = 0; k < SEC_COUNT(endings); k++) {
        const char *path = sec_pool_print(pool, "%s/%s-images%s", folder, split, endings[k]);
        if (path && access(path, F_OK) == 0) return path;
    }
    return NULL;
}

static bool is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* Gives the paths of the training images and of the validation images, which is NULL if there are none. */
static int locate_images(sec_dataset *data, const char **train_path, const char **valid_path) {
    const sec_data_settings *settings = &data->settings;
    if (!settings->data && access(DEFAULT_FOLDER, F_OK) != 0)
        return SEC_FAIL("%s is missing: install the package dataset-fashion-mnist, or give --data", DEFAULT_FOLDER);

    const char *location = settings->data ? settings->data : DEFAULT_FOLDER;
    *train_path = location;
    *valid_path = settings->valid;
    if (!is_folder(location)) return 0;

    *train_path = find_images(location, "train", &data->pool);
    if (!*train_path) return SEC_FAIL("%s has no train-images-idx3-ubyte, gzipped or not", location);
    if (!*valid_path) *valid_path = find_images(location, "t10k", &data->pool);
    return 0;
}

/* Takes the last tenth of the examples off a set, and returns it. */
static sec_example_set hold_out_last_tenth(sec_example_set *set) {
    const int64_t held_out = set->count / 10;
    set->count -= held_out;
    return (sec_example_set){.examples = set->examples + set->count, .count = held_out};
}

static int open_images(sec_dataset *data) {
    const char *train_path;
    const char *valid_path;
    SEC_TRY(locate_images(data, &train_path, &valid_path));

    labelled_images train;
    labelled_images valid;
    SEC_TRY(read_labelled_images(data, train_path, &train));
    if (valid_path) {
        SEC_TRY(read_labelled_images(data, valid_path, &valid));
        if (valid.height != train.height || valid.width != train.width)
            return SEC_FAIL("the images of %s and %s differ in size", train_path, valid_path);
    } else {
        valid.set = hold_out_last_tenth(&train.set);
    }

    data->form.inputs = data->form.is_feedforward ? train.height * train.width : train.width;
    return sec_examples_open(data, train.set, valid.set);
}

const sec_task sec_rows_task = {
    .form = {.has_lengths = true},
    .open = open_images,
    .next = sec_examples_next,
    .validation = sec_examples_validation,
};

const sec_task sec_images_task = {
    .form = {.is_feedforward = true},
    .open = open_images,
    .next = sec_examples_next,
    .validation = sec_examples_validation,
};
