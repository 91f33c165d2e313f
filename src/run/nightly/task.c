#include "run/nightly/task.h"

#include "core/clock.h"
#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const double USUAL_TIMEOUT = 600;

enum { REQUIRES, OWN, GOLDEN, FIRST_PART, SECOND_PART, RESUMED, STAGES };

static const char *const stage_names[] = {"requires", "run", "golden", "part", "resume", "resumed"};

void sec_task_end(sec_task_of_night *t, sec_verdict verdict, const char *diagnosis, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(t->message, sizeof t->message, format, args);
    va_end(args);
    if (t->pid) kill(-t->pid, SIGKILL), kill(t->pid, SIGKILL), waitpid(t->pid, NULL, 0);
    t->pid = 0;
    t->is_done = true;
    t->verdict = verdict;
    t->diagnosis = diagnosis;
    t->seconds = t->start ? sec_now() - t->start : 0;
}

/* $OUT or ${OUT} stands for the run's folder. */
static void add(sec_task_of_night *t, const char *word) {
    const char *mark = word ? strchr(word, '$') : NULL;
    const size_t length = !mark                                                           ? 0
                          : strncmp(mark, "${OUT}", 6) == 0                               ? 6
                          : strncmp(mark, "$OUT", 4) == 0 && (!mark[4] || mark[4] == '/') ? 4
                                                                                          : 0;
    t->command.item[t->command.count++] =
        length ? sec_pool_print(t->night->pool, "%.*s%s%s", (int)(mark - word), word, t->night->out, mark + length)
               : word;
}

static void add_all(sec_task_of_night *t, const sec_words *words, int first, int end) {
    for (int k = first; k < end; k++) add(t, words->item[k]);
}

static const char *own_file(const sec_task_of_night *t, const char *name) {
    return sec_pool_print(t->night->pool, "%s/%s", t->folder, name);
}

static const char *model_of(const sec_task_of_night *t) {
    const char *out = sec_flag_value(&t->entry->run, "--out");
    return out ? out : own_file(t, "model.h5");
}

/* Our flags come last, so that they win, but before those for a compiler. A golden checkpoint fixes the seed, and one
 * that is resumed is not written over. */
static void add_own(sec_task_of_night *t) {
    const sec_entry_of_suite *e = t->entry;
    const sec_words *run = &e->run;
    const bool judges = strcmp(run->item[0], "check") == 0 || strcmp(run->item[0], "train") == 0 ||
                        strcmp(run->item[0], "compare") == 0;
    int end = 0;
    while (end < run->count && strcmp(run->item[end], "--") != 0) end++;
    add_all(t, run, 0, end);
    t->is_seeded = judges && !e->golden.count && !sec_flag_value(run, "--seed") && !sec_flag_value(run, "--resume");
    if (t->is_seeded) add(t, "--seed"), add(t, sec_pool_print(t->night->pool, "%" PRIu64, t->seed));
    if (judges && !sec_flag_value(run, "--save") && !sec_flag_value(run, "--write-inputs"))
        add(t, "--save"), add(t, own_file(t, "failure.h5"));
    if (e->golden.count || e->resume || (strcmp(run->item[0], "train") == 0 && sec_flag_value(run, "--resume")))
        add(t, "--out"), add(t, t->stage == OWN ? model_of(t) : own_file(t, "resumed.h5"));
    if (t->stage == FIRST_PART) add(t, "--steps"), add(t, sec_pool_print(t->night->pool, "%" PRId64, e->resume));
    if (t->stage == SECOND_PART) add(t, "--resume"), add(t, own_file(t, "resumed.h5"));
    add_all(t, run, end, run->count);
}

static bool compose(sec_task_of_night *t) {
    const sec_entry_of_suite *e = t->entry;
    if (t->stage == REQUIRES ? !e->requires.count
        : t->stage == GOLDEN ? !e->golden.count
                             : t->stage > GOLDEN && !e->resume)
        return false;
    t->command =
        (sec_words){SEC_NEW(t->night->pool, const char *, e->run.count + e->golden.count + e->requires.count + 16), 0};
    if (!t->command.item) return true;
    add(t, t->night->program);
    if (t->stage == REQUIRES)
        add(t, "devices"), add_all(t, &e->requires, 0, e->requires.count);
    else if (t->stage == GOLDEN)
        add(t, "diff"), add(t, e->golden.item[0]), add(t, model_of(t)), add_all(t, &e->golden, 1, e->golden.count);
    else if (t->stage == RESUMED)
        add(t, "diff"), add(t, model_of(t)), add(t, own_file(t, "resumed.h5"));
    else
        add_own(t);
    return true;
}

const char *sec_task_replay(const sec_task_of_night *t, const char *line) {
    char text[1 << 15] = "cd";
    sec_append_word(text, sizeof text, t->night->folder);
    SEC_APPEND(text, " &&%s%s", *line ? " " : "", line);
    for (int k = 0; !*line && k < t->command.count; k++) sec_append_word(text, sizeof text, t->command.item[k]);
    return sec_pool_print(t->night->pool, "%s", text);
}

/* The child leads a group, so that its workers and compilers die with it, and it dies with this process. */
static void spawn(sec_task_of_night *t) {
    const char **words = SEC_NEW(t->night->pool, const char *, t->command.count + 2);
    t->logs = own_file(t, stage_names[t->stage]);
    const char *out = sec_pool_print(t->night->pool, "%s.json", t->logs),
               *errors = sec_pool_print(t->night->pool, "%s.log", t->logs);
    if (t->night->pool->failed) return sec_task_end(t, SEC_FINDING, "error", "out of memory");
    for (int from = 0, to = 0, is_added = false; from <= t->command.count; from++) {
        if (!is_added && (from == t->command.count || strcmp(t->command.item[from], "--") == 0))
            words[to++] = "--format=json", is_added = true;
        words[to++] = t->command.item[from];
    }
    if (t->stage == OWN) t->line = sec_task_replay(t, "");
    const pid_t pid = fork();
    if (pid < 0) return sec_task_end(t, SEC_FINDING, "error", "cannot start a process: %s", strerror(errno));
    if ((t->pid = pid)) return;
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    if (!setpgid(0, 0) && !prctl(PR_SET_PDEATHSIG, SIGKILL) && signal(SIGPIPE, SIG_DFL) != SIG_ERR &&
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
        dup2(open(out, flags, 0666), STDOUT_FILENO) >= 0 && dup2(open(errors, flags, 0666), STDERR_FILENO) >= 0 &&
        !chdir(t->night->folder))
        execv(t->night->program, (char *const *)words);
    _exit(127);
}

void sec_task_advance(sec_task_of_night *t) {
    if (!t->start) t->start = sec_now();
    while (t->stage < STAGES && !compose(t)) t->stage++;
    if (t->stage < STAGES) return spawn(t);
    unlink(own_file(t, "model.h5"));
    unlink(own_file(t, "resumed.h5"));
    sec_task_end(t, SEC_PASS, NULL, "%s", "");
}

static const json_t *first_with(const json_t *report, const char *verdict, int *count) {
    const json_t *results = json_object_get(report, "results"), *first = NULL;
    *count = 0;
    for (size_t k = 0; k < json_array_size(results); k++)
        if (strcmp(sec_json_text(json_array_get(results, k), "verdict"), verdict) == 0 && !(*count)++)
            first = json_array_get(results, k);
    return first;
}

static void end_with(sec_task_of_night *t, sec_verdict verdict, const json_t *result, int count) {
    static const char *const keys[] = {"name", "dtype", "device", "case"};
    static const char *const leads[STAGES] = {
        [GOLDEN] = "it does not match the golden checkpoint: ", [RESUMED] = "a resumed run gives another model: "};
    char title[1024] = "";
    for (int k = 0; k < SEC_COUNT(keys); k++)
        if (*sec_json_text(result, keys[k])) SEC_APPEND(title, "%s%s", k ? "  " : "", sec_json_text(result, keys[k]));
    if (count > 1) SEC_APPEND(title, " (and %d more)", count - 1);
    t->culprit = result;
    sec_task_end(t, verdict, sec_json_text(result, "diagnosis"), "%s%s%s%s", leads[t->stage] ? leads[t->stage] : "",
                 title, verdict == SEC_SKIP ? ": " : "\n", sec_json_text(result, "message"));
}

/* An entry that could not run has failed, unless all that it lacks is a device that it does not require. */
static void judge(sec_task_of_night *t) {
    const char *verdict = sec_json_text(t->latest, "verdict");
    const bool may_skip = !t->entry->requires.count;
    int count;
    const json_t *result = first_with(t->latest, "fail", &count);
    if (result) return end_with(t, SEC_FINDING, result, count);
    if (strcmp(verdict, "error") == 0) {
        const bool is_absent = strcmp(sec_json_text(t->latest, "cause"), "absent") == 0;
        return sec_task_end(t, is_absent && may_skip ? SEC_SKIP : SEC_FINDING, is_absent ? "absent" : "error", "%s",
                            sec_json_text(t->latest, "message"));
    }
    if ((result = first_with(t->latest, "inconclusive", &count))) return end_with(t, SEC_INCONCLUSIVE, result, count);
    if ((result = first_with(t->latest, "skip", &count)) && strcmp(verdict, "pass") != 0)
        return end_with(t,
                        !may_skip                                                  ? SEC_FINDING
                        : strstr(sec_json_text(result, "message"), " is absent: ") ? SEC_SKIP
                                                                                   : SEC_INCONCLUSIVE,
                        result, count);
    if (strcmp(verdict, "pass") != 0) return sec_task_end(t, SEC_INCONCLUSIVE, NULL, "it judged nothing");
    const json_t *loss = json_object_get(t->latest, "valid_loss");
    if (t->stage == OWN && t->entry->loss && !(json_is_number(loss) && json_number_value(loss) <= t->entry->loss))
        return sec_task_end(t, SEC_FINDING, "loss", "the validation loss is %.5g, and was to reach %g",
                            json_number_value(loss), t->entry->loss);
    t->stage++;
    sec_task_advance(t);
}

void sec_task_poll(sec_task_of_night *t) {
    const double limit = t->entry->timeout ? t->entry->timeout : USUAL_TIMEOUT;
    char path[PATH_MAX];
    int status;
    if (waitpid(t->pid, &status, WNOHANG) != t->pid) {
        if (sec_now() - t->start > limit)
            sec_task_end(t, SEC_FINDING, "timeout", "it did not end within %g s; see %s.log", limit, t->logs);
        return;
    }
    kill(-t->pid, SIGKILL);
    t->pid = 0;
    SEC_PRINT(path, "%s.json", t->logs);
    json_decref(t->latest);
    t->latest = json_load_file(path, JSON_ALLOW_NUL, NULL);
    /* Jansson refuses an integer past 2^63, which a tensor may hold. */
    if (!t->latest) t->latest = json_load_file(path, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    if (t->stage == OWN) t->own = json_incref(t->latest);
    if (WIFSIGNALED(status))
        return sec_task_end(t, SEC_FINDING, "crash", "it died of signal %d (%s); see %s.log", WTERMSIG(status),
                            strsignal(WTERMSIG(status)), t->logs);
    if (!*sec_json_text(t->latest, "verdict"))
        return sec_task_end(t, SEC_FINDING, "crash", "it ended with status %d and no report; see %s.log",
                            WEXITSTATUS(status), t->logs);
    judge(t);
}
