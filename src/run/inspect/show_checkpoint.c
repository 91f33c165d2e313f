/* Describes the training run that wrote a checkpoint. */
#include "run/inspect/show_checkpoint.h"

#include "core/option.h"
#include "train/checkpoint.h"
#include "train/model/config_json.h"

#include <inttypes.h>
#include <math.h>

/* In characters. The margin holds a row's label and the vertical axis. */
enum { PLOT_WIDTH = 70, PLOT_HEIGHT = 12, PLOT_MARGIN = 11, SETTING_NAME_WIDTH = 20 };

static const char LOSS_HISTORY[] = "history/loss";

/* The loss, reduced to one mean for each column of the plot. */
typedef struct {
    int column_count;
    double means[PLOT_WIDTH];
    double lowest;
    double highest;
} loss_plot;

static loss_plot average_into_columns(const double *losses, int64_t step_count) {
    loss_plot plot = {.column_count = (int)SEC_MIN(step_count, PLOT_WIDTH), .lowest = INFINITY, .highest = -INFINITY};
    for (int column = 0; column < plot.column_count; column++) {
        const int64_t first = step_count * column / plot.column_count;
        const int64_t end = step_count * (column + 1) / plot.column_count;
        for (int64_t step = first; step < end; step++) plot.means[column] += losses[step] / (double)(end - first);

        plot.lowest = fmin(plot.lowest, plot.means[column]);
        plot.highest = fmax(plot.highest, plot.means[column]);
    }
    return plot;
}

/* Prints a row, counted from the bottom, with a star in each column whose mean is nearest to it. */
static void print_plot_row(FILE *out, const loss_plot *plot, int row) {
    const double range = plot->highest - plot->lowest;
    fprintf(out, "%9.4f |", plot->lowest + range * row / (PLOT_HEIGHT - 1));

    int next_column = 0;
    for (int column = 0; column < plot->column_count; column++) {
        const double nearest_row = round((plot->means[column] - plot->lowest) / range * (PLOT_HEIGHT - 1));
        if (nearest_row != row) continue;

        fprintf(out, "%*s*", column - next_column, "");
        next_column = column + 1;
    }
    fputc('\n', out);
}

static void print_loss_curve(FILE *out, const double *losses, int64_t step_count) {
    fprintf(out, "\ntraining loss, from %.4f at step 1 to %.4f at step %" PRId64 "\n", losses[0],
            losses[step_count - 1], step_count);

    const loss_plot plot = average_into_columns(losses, step_count);
    const bool varies = plot.lowest < plot.highest;
    if (!varies) return;

    for (int row = PLOT_HEIGHT - 1; row >= 0; row--) print_plot_row(out, &plot, row);
    fprintf(out, "%*s1%*" PRId64 "\n", PLOT_MARGIN, "", plot.column_count - 1, step_count);
}

static void print_settings(FILE *out, const sec_checkpoint *checkpoint) {
    fprintf(out, "%-*s%" PRId64 "\n", SETTING_NAME_WIDTH, "step", checkpoint->step);
    for (const sec_option *option = sec_config_options; option->name; option++) {
        char value[1024] = "";
        sec_option_append(value, sizeof value, option, &checkpoint->config);
        if (value[0]) fprintf(out, "%-*s%s\n", SETTING_NAME_WIDTH, option->name, value);
    }
}

static int warn_if_damaged(sec_checkpoint *checkpoint, FILE *out, sec_report *report) {
    const int status = sec_checkpoint_verify(checkpoint);
    if (status != SEC_DAMAGED) return status;

    fprintf(out, "warning: %s\n", sec_message());
    sec_put_text(&report->top, "warning", "%s", sec_message());
    return 0;
}

static int describe_run(sec_checkpoint *checkpoint, FILE *out, sec_report *report) {
    sec_file *file = &checkpoint->file;
    const char *config_json = sec_config_json(&checkpoint->config, SEC_CONFIG_SECTION, &file->pool);
    if (!config_json) return SEC_FAILED;

    const sec_entry *history = sec_file_find(file, LOSS_HISTORY);
    double *losses;
    SEC_TRY(sec_file_read_doubles(file, history, &file->pool, &losses));

    print_settings(out, checkpoint);
    if (history->count > 0) print_loss_curve(out, losses, history->count);
    sec_put_integer(&report->top, "step", checkpoint->step);
    sec_put_json(&report->top, "config", config_json);
    return warn_if_damaged(checkpoint, out, report);
}

int sec_is_checkpoint_of_run(sec_file *file, bool *is_checkpoint) {
    const char *format;
    SEC_TRY(sec_file_attribute(file, &file->entry[0], "secant_format", &file->pool, &format));
    *is_checkpoint = format && sec_file_find(file, LOSS_HISTORY);
    return 0;
}

int sec_show_checkpoint(const char *path, FILE *out, sec_report *report) {
    sec_checkpoint checkpoint;
    int status = sec_checkpoint_open(&checkpoint, path);
    if (!status) status = describe_run(&checkpoint, out, report);
    sec_checkpoint_close(&checkpoint);
    return status;
}
