/* What a checkpoint tells of its run. */
#include "core/text.h"
#include "run/inspect/show.h"
#include "train/checkpoint.h"

#include <inttypes.h>
#include <math.h>

enum { WIDTH = 70, HEIGHT = 12 };

/* Each column is the mean of its steps. */
static void plot(FILE *out, const double *loss, int64_t steps) {
    const int width = (int)SEC_MIN(steps, WIDTH);
    double mean[WIDTH] = {0}, low = INFINITY, high = -INFINITY;
    for (int x = 0; x < width; x++) {
        const int64_t first = steps * x / width, end = steps * (x + 1) / width;
        for (int64_t i = first; i < end; i++) mean[x] += loss[i] / (double)(end - first);
        low = fmin(low, mean[x]), high = fmax(high, mean[x]);
    }
    fprintf(out, "\ntraining loss, from %.4f at step 1 to %.4f at step %" PRId64 "\n", loss[0], loss[steps - 1], steps);
    for (int row = HEIGHT - 1; row >= 0 && low < high; row--) {
        int printed = 0;
        fprintf(out, "%9.4f |", low + (high - low) * row / (HEIGHT - 1));
        for (int x = 0; x < width; x++)
            if (round((mean[x] - low) / (high - low) * (HEIGHT - 1)) == row)
                printed += fprintf(out, "%*s", x + 1 - printed, "*");
        fputc('\n', out);
    }
    if (low < high) fprintf(out, "%11s1%*" PRId64 "\n", "", width - 1, steps);
}

static int show(sec_checkpoint *c, FILE *out, sec_report *report) {
    const sec_entry *history = sec_file_find(&c->file, "history/loss");
    const char *config = sec_config_json(&c->config, false, &c->file.pool);
    double *loss;
    if (!config) return SEC_FAILED;
    SEC_TRY(sec_file_doubles(&c->file, history, &c->file.pool, &loss));
    fprintf(out, "%-20s%" PRId64 "\n", "step", c->step);
    for (const sec_option *option = sec_config_options; option->name; option++) {
        char value[1024] = "";
        sec_option_append(value, sizeof value, option, &c->config);
        if (*value) fprintf(out, "%-20s%s\n", option->name, value);
    }
    if (history->count) plot(out, loss, history->count);
    sec_put_integer(&report->top, "step", c->step);
    sec_put_json(&report->top, "config", config);
    const int status = sec_checkpoint_verify(c);
    if (status != SEC_DAMAGED) return status;
    fprintf(out, "warning: %s\n", sec_message());
    sec_put_text(&report->top, "warning", "%s", sec_message());
    return 0;
}

int sec_show_run(const char *path, FILE *out, sec_report *report) {
    sec_checkpoint checkpoint;
    int status = sec_checkpoint_open(&checkpoint, path);
    if (!status) status = show(&checkpoint, out, report);
    sec_checkpoint_close(&checkpoint);
    return status;
}
