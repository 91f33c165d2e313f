#include "run/train/loss_plot.h"

#include "core/text.h"
#include "train/checkpoint.h"

#include <math.h>

enum { ROWS = 16, COLUMNS = 64, FIRST_COLUMNS = 4, LABEL_WIDTH = 9 };

static const char MARKS[SEC_MOST_PLOTTED_RUNS + 1] = "*o+x#@%=";

typedef struct {
    double rows_read;                            /* at its right edge */
    double mean[SEC_MOST_PLOTTED_RUNS][COLUMNS]; /* of each run's losses in each column; NaN past its end */
    double lowest;
    double highest;
} chart;

static double rows_per_step(const sec_config *config) {
    return (double)config->data.unroll * (double)config->data.batch;
}

static double rows_read_by(const sec_plotted_run *run) {
    return (double)run->losses.count * run->rows_per_step;
}

static int read_losses(sec_checkpoint *checkpoint, sec_plotted_run *run, sec_pool *pool) {
    SEC_TRY(sec_checkpoint_open(checkpoint, run->name));

    double *losses = SEC_NEW(pool, double, checkpoint->step);
    if (!losses) return SEC_FAILED;

    run->losses = (sec_loss_history){.values = losses, .count = checkpoint->step};
    run->rows_per_step = rows_per_step(&checkpoint->config);
    return sec_checkpoint_read(checkpoint, "history/loss", sec_tensor(losses, SECANT_F64, 1, &checkpoint->step));
}

int sec_loss_plot_open(sec_loss_plot *plot, const sec_words *checkpoints, sec_pool *pool) {
    *plot = (sec_loss_plot){.count = 1 + checkpoints->count};
    if (plot->count > SEC_MOST_PLOTTED_RUNS)
        return SEC_FAIL("--plot-with takes at most %d checkpoints", SEC_MOST_PLOTTED_RUNS - 1);

    for (int k = 1; k < plot->count; k++) {
        sec_checkpoint *checkpoint = SEC_NEW(pool, sec_checkpoint, 1);
        if (!checkpoint) return SEC_FAILED;

        plot->run[k].name = checkpoints->item[k - 1];
        const int status = read_losses(checkpoint, &plot->run[k], pool);
        sec_checkpoint_close(checkpoint);
        if (status) return SEC_FAILED;
    }
    return 0;
}

static double mean_in_column(const sec_plotted_run *run, double rows_read, int column) {
    const double steps_per_column = rows_read / run->rows_per_step / COLUMNS;
    const int64_t first = (int64_t)(column * steps_per_column);
    const int64_t end = (int64_t)fmin(ceil((column + 1) * steps_per_column), (double)run->losses.count);
    if (first >= end) return NAN;

    double sum = 0;
    for (int64_t step = first; step < end; step++) sum += run->losses.values[step];
    return sum / (double)(end - first);
}

/* The first losses are far above the rest, which they would squeeze flat. So they may lie above the chart. */
static void fill_chart(chart *filled, const sec_loss_plot *plot) {
    *filled = (chart){.lowest = INFINITY, .highest = -INFINITY};
    for (int k = 0; k < plot->count; k++) filled->rows_read = fmax(filled->rows_read, rows_read_by(&plot->run[k]));

    for (int k = 0; k < plot->count; k++) {
        const double share_of_width = rows_read_by(&plot->run[k]) / filled->rows_read;
        for (int column = 0; column < COLUMNS; column++) {
            const double mean = mean_in_column(&plot->run[k], filled->rows_read, column);
            filled->mean[k][column] = mean;
            if (!isfinite(mean)) continue;

            filled->lowest = fmin(filled->lowest, mean);
            if (column + 1 > share_of_width * FIRST_COLUMNS) filled->highest = fmax(filled->highest, mean);
        }
    }
}

/* Where runs meet, the earliest is shown. */
static void append_row(char *text, size_t size, const chart *drawn, int runs, int row) {
    const double row_height = (drawn->highest - drawn->lowest) / (ROWS - 1);
    char cells[COLUMNS];
    int length = 0;

    for (int column = 0; column < COLUMNS; column++) {
        cells[column] = ' ';
        for (int k = 0; k < runs && cells[column] == ' '; k++) {
            const double rows_down = (drawn->highest - drawn->mean[k][column]) / row_height;
            if (round(rows_down) != row) continue;

            cells[column] = MARKS[k];
            length = column + 1;
        }
    }
    sec_append(text, size, "\n%*.4g |%.*s", LABEL_WIDTH, drawn->highest - row * row_height, length, cells);
}

void sec_append_loss_plot(char *text, size_t size, const sec_loss_plot *earlier, const sec_trainer *trainer) {
    sec_loss_plot plot = *earlier;
    plot.run[0] = (sec_plotted_run){
        .name = "this run",
        .losses = sec_trainer_losses(trainer),
        .rows_per_step = rows_per_step(sec_trainer_setup_of(trainer).config),
    };

    chart drawn;
    fill_chart(&drawn, &plot);
    if (drawn.lowest > drawn.highest) {
        sec_append(text, size, "\nthere is no finite loss to plot");
        return;
    }
    if (drawn.lowest == drawn.highest) drawn.highest += 1;

    for (int row = 0; row < ROWS; row++) append_row(text, size, &drawn, plot.count, row);
    sec_append(text, size, "\n%*s  the training loss over %.3g inputs (steps x unroll x batch)", LABEL_WIDTH, "",
               drawn.rows_read);
    for (int k = 0; k < plot.count; k++) sec_append(text, size, "\n%*c  %s", LABEL_WIDTH, MARKS[k], plot.run[k].name);
}
