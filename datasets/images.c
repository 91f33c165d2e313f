/* The tasks `rows` and `images`: IDX files of images, read row by row or all at once. */
#include "datasets/examples.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char USUAL[] = "/usr/share/datasets/fashion-mnist";

typedef struct {
    sec_example *examples;
    int64_t shape[3];
} image_set;

static int read_idx(sec_dataset *data, const char *path, int rank, int64_t *shape, uint8_t **values) {
    uint8_t *bytes;
    int64_t size;
    double needed = 1;
    SEC_TRY(sec_dataset_slurp(data, path, &bytes, &size));
    if (size < 4 || bytes[0] || bytes[1] || bytes[2] < 8 || bytes[2] > 14)
        return SEC_FAIL("%s is not an IDX file", path);
    if (bytes[2] != 8 || bytes[3] != rank)
        return SEC_FAIL("%s does not hold %s, which are unsigned bytes with %d ax%ss", path,
                        rank > 1 ? "images" : "labels", rank, rank > 1 ? "e" : "i");
    *values = bytes + 4 + (ptrdiff_t)4 * rank;
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = 0;
        for (int k = 0; k < 4 && *values <= bytes + size; k++) shape[axis] = shape[axis] << 8 | bytes[4 + 4 * axis + k];
        needed *= (double)shape[axis];
    }
    if (needed + 4 + 4 * rank > (double)size)
        return SEC_FAIL("%s is truncated: it has %" PRId64 " bytes, and should have %.0f", path, size,
                        needed + 4 + 4 * rank);
    return needed ? 0 : SEC_FAIL("%s is empty", path);
}

static const char *replace_last(sec_pool *pool, const char *text, const char *old, const char *new) {
    const char *at = NULL;
    for (const char *found = text ? strstr(text, old) : NULL; found; found = strstr(found + 1, old)) at = found;
    return at && !strchr(at, '/') ? sec_pool_print(pool, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old))
                                  : text;
}

static int read_set(sec_dataset *data, const char *path, image_set *set) {
    const char *labels_path =
        replace_last(&data->pool, replace_last(&data->pool, path, "images", "labels"), "idx3", "idx1");
    uint8_t *pixels, *labels;
    int64_t count;
    SEC_TRY(read_idx(data, path, 3, set->shape, &pixels));
    if (!labels_path || strcmp(labels_path, path) == 0)
        return SEC_FAIL("the labels of %s are found by its name, which must contain \"images\"", path);
    SEC_TRY(read_idx(data, labels_path, 1, &count, &labels));
    if (count != set->shape[0])
        return SEC_FAIL("%s has %" PRId64 " images, and %s has %" PRId64 " labels", path, set->shape[0], labels_path,
                        count);
    if (!(set->examples = SEC_NEW(&data->pool, sec_example, count))) return SEC_FAILED;
    for (int64_t k = 0; k < count; k++) {
        set->examples[k] = (sec_example){pixels + k * set->shape[1] * set->shape[2],
                                         data->form.is_flat ? 1 : set->shape[1], labels[k]};
        data->form.classes = SEC_MAX(data->form.classes, labels[k] + 1);
    }
    return 0;
}

/* The file of a folder whose name starts with `part`, in any of its usual spellings; NULL if there is none. */
static const char *find_in(sec_dataset *data, const char *folder, const char *part) {
    for (int k = 0; k < 4; k++) {
        const char *path = sec_pool_print(&data->pool, "%s/%s-images%sidx3-ubyte%s", folder, part, k & 2 ? "." : "-",
                                          k & 1 ? ".gz" : "");
        if (path && access(path, F_OK) == 0) return path;
    }
    return NULL;
}

static int open_images(sec_dataset *data) {
    const char *given = data->settings.data ? data->settings.data : USUAL, *path = given,
               *valid_path = data->settings.valid;
    image_set train, valid;
    struct stat about;
    if (!data->settings.data && access(USUAL, F_OK))
        return SEC_FAIL("%s is missing: install the package dataset-fashion-mnist, or give --data", USUAL);
    if (stat(given, &about) == 0 && S_ISDIR(about.st_mode)) {
        if (!(path = find_in(data, given, "train")))
            return SEC_FAIL("%s has no train-images-idx3-ubyte, gzipped or not", given);
        if (!valid_path) valid_path = find_in(data, given, "t10k");
    }
    SEC_TRY(read_set(data, path, &train));
    if (valid_path) {
        SEC_TRY(read_set(data, valid_path, &valid));
        if (valid.shape[1] != train.shape[1] || valid.shape[2] != train.shape[2])
            return SEC_FAIL("the images of %s and %s differ in size", path, valid_path);
    } else {
        valid.shape[0] = train.shape[0] / 10;
        valid.examples = train.examples + (train.shape[0] -= valid.shape[0]);
    }
    data->form.inputs = train.shape[2] * (data->form.is_flat ? train.shape[1] : 1);
    return sec_examples_open(data, train.examples, train.shape[0], valid.examples, valid.shape[0]);
}

const sec_task sec_rows_task = {{.has_lengths = true}, open_images, sec_examples_next, sec_examples_validation, NULL};
const sec_task sec_images_task = {{.is_flat = true}, open_images, sec_examples_next, sec_examples_validation, NULL};
