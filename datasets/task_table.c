/* The table of tasks. */
#include "datasets/task_table.h"

/* Each is defined by the file of its task. */
extern const sec_task sec_text_task;
extern const sec_task sec_copy_task;
extern const sec_task sec_rows_task;
extern const sec_task sec_images_task;
extern const sec_task sec_sentiment_task;

const char *const sec_task_names[] = {
    [SEC_TEXT_TASK] = "text",
    [SEC_COPY_TASK] = "copy",
    [SEC_REPEAT_COPY_TASK] = "repeat-copy",
    [SEC_ROWS_TASK] = "rows",
    [SEC_IMAGES_TASK] = "images",
    [SEC_SENTIMENT_TASK] = "sentiment",
    NULL,
};

const sec_task *const sec_tasks[] = {
    [SEC_TEXT_TASK] = &sec_text_task, [SEC_COPY_TASK] = &sec_copy_task,     [SEC_REPEAT_COPY_TASK] = &sec_copy_task,
    [SEC_ROWS_TASK] = &sec_rows_task, [SEC_IMAGES_TASK] = &sec_images_task, [SEC_SENTIMENT_TASK] = &sec_sentiment_task,
};
