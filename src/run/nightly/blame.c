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
    const bool is_commit = identity_of(run) == sec_json_text(run, "commit");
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
                                : "the code has changed");
}

/* The good commit is known to pass only with its own night's seed. */
static void put_bisect(sec_result *result, const sec_attempts *attempts, const char *check, sec_turning_point turn,
                       const sec_night *night) {
    const sec_entry_context *context = &attempts->tonight.context;
    const char *good = sec_json_text(turn.last_good, "commit");
    const char *bad = sec_json_text(turn.first_bad, "commit");
    if (!*good || !*bad || strcmp(good, bad) == 0 || !*night->repository->top) return;

    char line[LINE_SIZE] = "cd";
    sec_append_word(line, sizeof line, night->repository->top);
    SEC_APPEND(line, " && git bisect start");
    sec_append_word(line, sizeof line, bad);
    sec_append_word(line, sizeof line, good);

    SEC_APPEND(line, " && git bisect run");
    const char *const words[] = {context->program, "nightly", night->suite_path,
                                 "--bisect",       "--only",  context->entry->name};
    for (int k = 0; k < SEC_COUNT(words); k++) sec_append_word(line, sizeof line, words[k]);

    const sec_entry_ending ending = sec_deciding_run(attempts)->ending;
    if (ending == SEC_ENDED_BY_BUILD || ending == SEC_ENDED_BY_ERROR) check = SEC_CHECK_THAT_IT_RUNS;
    if (check) SEC_APPEND(line, " --check");
    if (check) sec_append_word(line, sizeof line, check);
    SEC_APPEND(line, " --seed %" PRId64, (int64_t)json_integer_value(json_object_get(turn.last_good, "seed")));
    sec_put_text(result, "bisect", "%s", line);
}

void sec_put_blame(sec_result *result, const sec_attempts *attempts, const char *check, const sec_night *night) {
    const char *name = attempts->tonight.context.entry->name;
    sec_turning_point turn = sec_find_turning_point(attempts->history, name, check);
    if (!turn.last_good) return;

    /* What the retrial showed on the first bad night is in that night's record. */
    retrial outcome = retrial_of(attempts, check);
    const bool was_due_to_seed = sec_json_text_is(sec_record_in(turn.first_bad, name), "cause", "seed");
    if (!turn.first_bad) turn.first_bad = night->run;
    sec_put_text(result, "last_good", "%s", identity_of(turn.last_good));
    sec_put_text(result, "first_bad", "%s", identity_of(turn.first_bad));

    char text[LINE_SIZE] = "last good: ";
    append_run(text, sizeof text, turn.last_good);
    SEC_APPEND(text, "; first bad: ");
    append_run(text, sizeof text, turn.first_bad);

    const bool is_same_code = have_same_code(turn.last_good, turn.first_bad);
    append_retrial(text, sizeof text, outcome, is_same_code);
    sec_put_text(result, "since", "%s", text);

    if (was_due_to_seed) outcome = PASSES_WITH_GOOD_SEED;
    if (outcome == PASSES_WITH_GOOD_SEED) sec_put_text(result, "cause", "seed");
    if (outcome == FAILS_WITH_GOOD_SEED) sec_put_text(result, "cause", is_same_code ? "environment" : "code");
    if (outcome != PASSES_WITH_GOOD_SEED) put_bisect(result, attempts, check, turn, night);
}
