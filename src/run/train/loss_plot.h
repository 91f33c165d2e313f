/* A chart, in text, of a run's training loss beside that of earlier runs. Its horizontal axis is the data that has been
 * read, so that runs with different windows can be compared. */
#ifndef SEC_RUN_TRAIN_LOSS_PLOT_H
#define SEC_RUN_TRAIN_LOSS_PLOT_H

#include "train/trainer.h"

enum { SEC_MOST_PLOTTED_RUNS = 8 };

typedef struct {
    const char *name;
    sec_loss_history losses;
    double rows_per_step;
} sec_plotted_run;

typedef struct {
    sec_plotted_run run[SEC_MOST_PLOTTED_RUNS]; /* the first is left for the present run */
    int count;
} sec_loss_plot;

/* Reads the losses of some checkpoints into the pool. */
int sec_loss_plot_open(sec_loss_plot *plot, const sec_words *checkpoints, sec_pool *pool);

/* Appends the chart, from a new line on. Appends nothing if no run has a loss. */
void sec_append_loss_plot(char *text, size_t size, const sec_loss_plot *earlier, const sec_trainer *trainer);

#endif
