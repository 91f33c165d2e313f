/* The task `sentiment`: tell the class of a text from its words. Classes are numbered in the order of their labels. */
#include "core/text.h"
#include "datasets/examples.h"
#include "datasets/sentiment/files.h"
#include "datasets/sentiment/vocabulary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Without validation texts, the last of every so many training texts of a class is held out. */
enum { HOLD_OUT_PERIOD = 10 };

/* Examples that have their class, and whose texts are yet to be encoded. */
typedef struct {
    sec_example_set set;
    const char **texts; /* of each example */
} text_set;

static int allocate_text_set(text_set *texts, int64_t capacity, sec_pool *pool) {
    *texts = (text_set){
        .set = {.examples = SEC_NEW(pool, sec_example, capacity)},
        .texts = SEC_NEW(pool, const char *, capacity),
    };
    return texts->set.examples && texts->texts ? 0 : SEC_FAILED;
}

static void append_text(text_set *texts, const char *text, int64_t class_index) {
    texts->texts[texts->set.count] = text;
    texts->set.examples[texts->set.count].label = class_index;
    texts->set.count++;
}

/* Returns how many texts of a sorted list have that label, counting from the index `first`. */
static int64_t count_with_label(const sec_labelled_list *list, int64_t first, const char *label) {
    int64_t end = first;
    while (end < list->count && strcmp(list->texts[end].label, label) == 0) end++;
    return end - first;
}

/* Numbers the classes of the sorted texts from --data and --valid, and deals the texts out to training and
 * validation. */
static int assign_classes(sec_dataset *data, const sec_labelled_list *from_data, const sec_labelled_list *from_valid,
                          text_set *train, text_set *valid) {
    const bool holds_out = from_valid->count == 0;
    char summary[1024] = "";
    int64_t next_data = 0;
    int64_t next_valid = 0;
    int64_t classes = 0;

    while (next_data < from_data->count) {
        const char *label = from_data->texts[next_data].label;
        const int64_t data_count = count_with_label(from_data, next_data, label);
        const int64_t valid_count = count_with_label(from_valid, next_valid, label);

        for (int64_t k = 0; k < data_count; k++) {
            const bool is_held_out = holds_out && (k + 1) % HOLD_OUT_PERIOD == 0;
            append_text(is_held_out ? valid : train, from_data->texts[next_data + k].text, classes);
        }
        for (int64_t k = 0; k < valid_count; k++) append_text(valid, from_valid->texts[next_valid + k].text, classes);

        SEC_APPEND(summary, "%s%s (%" PRId64 ")", classes > 0 ? ", " : "", label, data_count);
        next_data += data_count;
        next_valid += valid_count;
        classes++;
    }

    if (next_valid < from_valid->count) {
        const sec_labelled_text *stray = &from_valid->texts[next_valid];
        return SEC_FAIL("%s, line %" PRId64 ": the training data has no label '%s'", data->settings.valid, stray->line,
                        stray->label);
    }
    if (classes < 2) return SEC_FAIL("%s has only one label", data->settings.data);

    data->form.classes = classes;
    data->classes = sec_pool_print(&data->pool, "%s", summary);
    return 0;
}

/* What is needed only while the dataset is opened. */
typedef struct {
    sec_labelled_list from_data;
    sec_labelled_list from_valid;
    sec_vocabulary vocabulary;
} workspace;

static int read_sorted(sec_dataset *data, const char *location, sec_labelled_list *list) {
    SEC_TRY(sec_read_labelled_files(data, location, list));
    sec_labelled_sort(list);
    return 0;
}

static int encode_texts(const sec_vocabulary *vocabulary, const text_set *texts, sec_pool *pool) {
    for (int64_t k = 0; k < texts->set.count; k++)
        SEC_TRY(sec_vocabulary_encode(vocabulary, texts->texts[k], pool, &texts->set.examples[k]));
    return 0;
}

static int read_and_encode(sec_dataset *data, workspace *work) {
    const sec_data_settings *settings = &data->settings;
    SEC_TRY(read_sorted(data, settings->data, &work->from_data));
    if ((settings->text_column || settings->label_column) && !data->columns)
        return SEC_FAIL("--text-column and --label-column are for a table, and %s is a file for each class",
                        settings->data);
    if (settings->valid) SEC_TRY(read_sorted(data, settings->valid, &work->from_valid));

    text_set train;
    text_set valid;
    SEC_TRY(allocate_text_set(&train, work->from_data.count, &data->pool));
    SEC_TRY(allocate_text_set(&valid, work->from_data.count / HOLD_OUT_PERIOD + work->from_valid.count, &data->pool));
    SEC_TRY(assign_classes(data, &work->from_data, &work->from_valid, &train, &valid));

    for (int64_t k = 0; k < train.set.count; k++) SEC_TRY(sec_vocabulary_count(&work->vocabulary, train.texts[k]));
    SEC_TRY(sec_vocabulary_store(&work->vocabulary, data));
    SEC_TRY(encode_texts(&work->vocabulary, &train, &data->pool));
    SEC_TRY(encode_texts(&work->vocabulary, &valid, &data->pool));

    return sec_examples_open(data, train.set, valid.set);
}

static int open_sentiment(sec_dataset *data) {
    if (!data->settings.data)
        return SEC_FAIL("--task sentiment needs --data: a table of label and text, or one file for each class");

    workspace work = {0};
    const int status = read_and_encode(data, &work);
    sec_vocabulary_free(&work.vocabulary);
    free(work.from_data.texts);
    free(work.from_valid.texts);
    return status;
}

const sec_task sec_sentiment_task = {
    .form = {.has_lengths = true},
    .open = open_sentiment,
    .next = sec_examples_next,
    .validation = sec_examples_validation,
};
