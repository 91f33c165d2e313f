/* Decides how often progress is shown, and moves the terminal's cursor for it. */
#include "cli/progress.h"

#include "core/clock.h"
#include "core/text.h"
#include "report/escape.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The least time since the previous line. */
static const double KEPT_LINE_SECONDS = 1;
static const double REDRAW_SECONDS = 0.2;
static const double LOG_LINE_SECONDS = 5;

/* The time that a read takes before it shows any. */
static const double QUIET_SECONDS = 0.5;
static const double QUIET_LOG_SECONDS = 30;

static const char ERASE_LINE[] = "\r\033[K";

enum { USUAL_COLUMNS = 80 };

static bool has_shown_line;
static double last_line_time;

/* The answer is remembered, since this is asked at every training step. */
bool sec_progress_is_on_terminal(void) {
    static bool is_known;
    static bool answer;
    if (!is_known) answer = isatty(STDERR_FILENO);
    is_known = true;
    return answer;
}

static double interval_for(sec_progress_line line) {
    if (line.is_kept) return KEPT_LINE_SECONDS;
    return sec_progress_is_on_terminal() ? REDRAW_SECONDS : LOG_LINE_SECONDS;
}

bool sec_progress_begin(sec_progress_line line) {
    const bool is_too_soon = has_shown_line && sec_now() - last_line_time < interval_for(line);
    if (is_too_soon && !line.is_last) return false;

    if (sec_progress_is_on_terminal()) fputs(ERASE_LINE, stderr);
    return true;
}

void sec_progress_end(sec_progress_line line) {
    const bool will_be_redrawn = sec_progress_is_on_terminal() && !line.is_kept && !line.is_last;
    if (!will_be_redrawn) fputc('\n', stderr);

    has_shown_line = true;
    last_line_time = sec_now();
}

/* A line that wrapped could not be drawn over. */
void sec_progress_show_passing(const char *text) {
    if (!*text) {
        fputs(ERASE_LINE, stderr);
        return;
    }

    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);

    char line[256];
    SEC_PRINT(line, "%.*s", (window.ws_col ? window.ws_col : USUAL_COLUMNS) - 1, text);
    if (!sec_progress_begin((sec_progress_line){0})) return;

    sec_print_plain(stderr, line);
    sec_progress_end((sec_progress_line){0});
}

void sec_progress_of_reading(const char *path, double fraction) {
    static double start_time;
    static bool is_on_screen;
    if (!path) {
        if (is_on_screen) sec_progress_show_passing("");
        is_on_screen = false;
        return;
    }

    const bool is_terminal = sec_progress_is_on_terminal();
    if (start_time == 0) start_time = sec_now();
    if (sec_now() - start_time < (is_terminal ? QUIET_SECONDS : QUIET_LOG_SECONDS)) return;

    char text[256];
    SEC_PRINT(text, "%3d%% of %s", (int)(100 * SEC_MIN(fraction, 1)), path);
    if (is_terminal) {
        sec_progress_show_passing(text);
        is_on_screen = true;
    } else if (sec_progress_begin((sec_progress_line){0})) {
        sec_print_plain(stderr, text);
        sec_progress_end((sec_progress_line){0});
    }
}

void sec_warn(const char *line) {
    fputs("secant: warning: ", stderr);
    sec_print_plain(stderr, line);
    fputc('\n', stderr);
}
