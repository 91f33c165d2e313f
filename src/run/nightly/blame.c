#include "run/nightly/blame.h"

#include "core/text.h"
#include "run/common/json.h"
#include "run/nightly/trend.h"

#include <inttypes.h>

enum { SHOWN_COMMIT_DIGITS = 12, LINE_SIZE = 4 * PATH_MAX };

typedef enum { UNTRIED, FAILS_WITH_GOOD_SEED, PASSES_WITH_GOOD_SEED } retrial;

/* Returns a run's label, or else its commit, or else its name. */
static const char *identity_of(const json_t *run) {
    if (*sec_json_text(run, "label")) return sec_json_text(run, "label");
    return *sec_json_text(run, "commit") ? sec_json_text(run, "commit") : sec_json_text(run, "run");
}

static void append_run(char *text, size_t size, const json_t *run) {
    const bool is_commit = !*sec_json_text(run, "label") && *sec_json_text(run, "commit");
    sec_append(text, size, "%.*s", is_commit ? SHOWN_COMMIT_DIGITS : LINE_SIZE, identity_of(run));
    if (json_is_true(json_object_get(run, "dirty"))) sec_append(text, size, " with uncommitted changes");
}

static retrial retrial_of(const sec_attempts *attempts, const char *check) {
    const sec_entry_run *run = attempts->with_good_seed;
    if (!run || run->ending == SEC_ENDED_BY_ERROR || run->ending == SEC_ENDED_BY_SHORTAGE ||
        run->ending == SEC_ENDED_BY_INTERRUPT)
        return UNTRIED;

    json_t *checks = sec_entry_run_checks(run);
    const bool passes =
        check ? sec_json_has_verdict(json_object_get(checks, check), SEC_PASS) : run->verdict == SEC_PASS;
    json_decref(checks);
    return passes ? PASSES_WITH_GOOD_SEED : FAILS_WITH_GOOD_SEED;
}

static bool have_same_code(const json_t *a, const json_t *b) {
    const bool are_clean = !json_object_get(a, "dirty") && !json_object_get(b, "dirty");
    return are_clean && *sec_json_text(a, "commit") && sec_json_text_is(b, "commit", sec_json_text(a, "commit"));
}

static void append_retrial(char *text, size_t size, retrial outcome, bool is_same_code) {
    if (outcome == PASSES_WITH_GOOD_SEED)
        sec_append(text, size,
                   "\nit still passes with the last good night's seed, so the new seed found a fault that %s old",
                   is_same_code ? "is" : "may be");
    if (outcome == FAILS_WITH_GOOD_SEED)
        sec_append(text, size, "\nit fails with the last good night's seed too, so %s",
                   is_same_code ? "the machine or the data has changed, or it does not repeat"
                                : "the code has changed, or something that it reads");
}

/* Two runs between which a fault came in, and the seed with which the earlier one is known to pass. */
typedef struct {
    const json_t *good;
    const json_t *bad;
    int64_t seed;
} suspect_range;

static void append_judging_command(char *line, size_t size, const sec_attempts *attempts, const char *check,
                                   int64_t seed, const sec_night *night) {
    const sec_entry_context *context = &attempts->tonight.context;
    const char *const words[] = {context->program, "nightly", night->suite_path,
                                 "--bisect",       "--only",  context->entry->name};
    for (int k = 0; k < SEC_COUNT(words); k++) sec_append_word(line, size, words[k]);

    const sec_entry_ending ending = sec_deciding_run(attempts)->ending;
    if (ending == SEC_ENDED_BY_BUILD || ending == SEC_ENDED_BY_ERROR) check = SEC_CHECK_THAT_IT_RUNS;
    if (check) {
        sec_append(line, size, " --check");
        sec_append_word(line, size, check);
    }
    sec_append(line, size, " --seed %" PRId64, seed);
}

/* Git takes the two ends on trust, and would name an innocent commit for a cause that is in none, such as a data file.
 * So the line tries both ends first. */
static void put_bisect(sec_result *result, const sec_attempts *attempts, const char *check, suspect_range range,
                       const sec_night *night) {
    const char *good = sec_json_text(range.good, "commit");
    const char *bad = sec_json_text(range.bad, "commit");
    if (!*good || !*bad || strcmp(good, bad) == 0 || !*night->repository->top) return;

    char line[LINE_SIZE] = "cd";
    sec_append_word(line, sizeof line, night->repository->top);
    SEC_APPEND(line, " && set --");
    append_judging_command(line, sizeof line, attempts, check, range.seed, night);

    SEC_APPEND(line, " && git bisect start && git checkout -q");
    sec_append_word(line, sizeof line, good);
    SEC_APPEND(line, " && \"$@\" && git bisect good && git checkout -q");
    sec_append_word(line, sizeof line, bad);
    SEC_APPEND(line, " && ! \"$@\" && git bisect bad && git bisect run \"$@\"");
    sec_put_text(result, "bisect", "%s || ! echo 'no commit was found; the cause may lie outside git'", line);
}

void sec_put_blame(sec_result *result, const sec_attempts *attempts, const char *check, const sec_night *night) {
    const sec_turning_point turn =
        sec_find_turning_point(attempts->history, attempts->tonight.context.entry->name, check);
    if (!turn.last_good) return;

    const retrial outcome = retrial_of(attempts, check);
    const bool was_due_to_seed = turn.last_due_to_seed && !turn.first_past_seed;
    const bool is_due_to_seed = outcome == PASSES_WITH_GOOD_SEED || (outcome == UNTRIED && was_due_to_seed);

    suspect_range range = {
        .good = turn.last_good,
        .bad = turn.first_bad,
        .seed = json_integer_value(json_object_get(turn.last_good, "seed")),
    };
    if (turn.last_due_to_seed && !is_due_to_seed) {
        range.good = turn.last_due_to_seed;
        range.bad = turn.first_past_seed;
    }
    if (!range.bad) range.bad = night->run;
    sec_put_text(result, "last_good", "%s", identity_of(range.good));
    sec_put_text(result, "first_bad", "%s", identity_of(range.bad));

    char text[LINE_SIZE] = "last good: ";
    append_run(text, sizeof text, range.good);
    SEC_APPEND(text, "; first bad: ");
    append_run(text, sizeof text, range.bad);

    const bool is_same_code = have_same_code(range.good, range.bad);
    append_retrial(text, sizeof text, outcome, is_same_code);
    sec_put_text(result, "since", "%s", text);

    if (is_due_to_seed) {
        sec_put_text(result, "cause", "seed");
        return;
    }

    if (outcome == FAILS_WITH_GOOD_SEED) sec_put_text(result, "cause", is_same_code ? "environment" : "code");
    put_bisect(result, attempts, check, range, night);
}
