/* Progress on standard error. A terminal gets one line that is redrawn; a log gets a line now and then. */
#include "cli/command.h"
#include "core/clock.h"

#include <unistd.h>

static double shown;

static bool is_terminal(void) {
    static int answer = -1;
    return answer < 0 ? (answer = isatty(STDERR_FILENO)) : answer;
}

bool sec_progress_begin(bool is_last, bool stays) {
    if (shown && !is_last && sec_now() - shown < (stays ? 1 : is_terminal() ? 0.2 : 5)) return false;
    if (is_terminal()) fputs("\r\033[K", stderr);
    return true;
}

void sec_progress_end(bool is_last, bool stays) {
    if (!is_terminal() || stays || is_last) fputc('\n', stderr);
    shown = sec_now();
}
