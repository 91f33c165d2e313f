#include "run/nightly/attempts.h"

#include "run/common/json.h"
#include "run/nightly/output.h"
#include "run/nightly/trend.h"

#include <inttypes.h>

static const char *name_of(const sec_attempts *attempts) {
    return attempts->tonight.context.entry->name;
}

static bool is_failure(const json_t *check) {
    return sec_json_has_verdict(check, SEC_FINDING) || sec_json_has_verdict(check, SEC_INCONCLUSIVE);
}

/* Returns whether a run has failed in a way that its seed may have to do with. */
static bool has_found_fault(const sec_entry_run *run) {
    const bool is_judged =
        run->ending == SEC_ENDED_BY_RESULT || run->ending == SEC_ENDED_BY_LOSS || run->ending == SEC_ENDED_BY_CRASH;
    return is_judged && run->verdict > SEC_PASS;
}

static const json_t *seeds_kept_before(const sec_attempts *attempts) {
    return json_object_get(sec_latest_record(attempts->history, name_of(attempts)), "kept");
}

/* A further run builds nothing, and writes only to a folder of its own. */
static void start_further_run(sec_attempts *attempts, sec_entry_run *run, uint64_t seed) {
    sec_entry_context *context = &run->context;
    *context = attempts->tonight.context;
    context->seed = seed;
    context->is_repetition = true;
    context->entry_folder = sec_pool_print(context->pool, "%s/seed-%" PRIu64, context->entry_folder, seed);
    attempts->current = run;

    if (context->entry_folder && sec_make_folders(context->entry_folder) == 0)
        sec_entry_run_start(run);
    else
        sec_entry_run_end(run, SEC_FINDING, SEC_ENDED_BY_ERROR, "%s", sec_message());
}

static bool start_kept_seed(sec_attempts *attempts) {
    const json_t *seeds = seeds_kept_before(attempts);
    const json_t *seed =
        attempts->kept_count < SEC_MOST_KEPT_SEEDS ? json_array_get(seeds, (size_t)attempts->kept_count) : NULL;
    if (!seed || attempts->with_good_seed) return false;

    if (!attempts->kept) attempts->kept = SEC_NEW(attempts->tonight.context.pool, sec_entry_run, SEC_MOST_KEPT_SEEDS);
    if (!attempts->kept) return false;

    attempts->kept_count++;
    start_further_run(attempts, &attempts->kept[attempts->kept_count - 1], (uint64_t)json_integer_value(seed));
    return true;
}

static bool start_good_seed(sec_attempts *attempts) {
    if (attempts->with_good_seed || !has_found_fault(&attempts->tonight)) return false;

    json_t *checks = sec_attempts_checks(attempts);
    const char *check = sec_newly_failing_check(attempts->history, name_of(attempts), checks);
    const sec_turning_point turn = sec_find_turning_point(attempts->history, name_of(attempts), check);
    json_decref(checks);

    const json_t *seed = json_object_get(sec_record_in(turn.last_good, name_of(attempts)), "seed");
    if (!seed || (uint64_t)json_integer_value(seed) == attempts->tonight.context.seed) return false;

    /* While only a seed is to blame, the code may still break. */
    const bool is_due_to_seed = turn.last_due_to_seed && !turn.first_past_seed;
    if (turn.first_bad && !is_due_to_seed) return false;

    attempts->with_good_seed = SEC_NEW(attempts->tonight.context.pool, sec_entry_run, 1);
    if (attempts->with_good_seed)
        start_further_run(attempts, attempts->with_good_seed, (uint64_t)json_integer_value(seed));
    return attempts->with_good_seed != NULL;
}

static bool start_next(sec_attempts *attempts) {
    const sec_entry_run *tonight = &attempts->tonight;
    const bool was_judged = tonight->verdict == SEC_PASS || has_found_fault(tonight);
    if (!was_judged || !sec_phase_uses_seed(tonight->context.entry)) return false;
    return start_kept_seed(attempts) || start_good_seed(attempts);
}

static void move_on(sec_attempts *attempts) {
    while (attempts->current->state == SEC_ENTRY_DONE) {
        if (start_next(attempts)) continue;

        attempts->state = SEC_ENTRY_DONE;
        return;
    }
}

void sec_attempts_start(sec_attempts *attempts) {
    attempts->state = SEC_ENTRY_RUNNING;
    attempts->current = &attempts->tonight;
    sec_entry_run_start(&attempts->tonight);
    move_on(attempts);
}

void sec_attempts_poll(sec_attempts *attempts) {
    sec_entry_run_poll(attempts->current);
    move_on(attempts);
}

void sec_attempts_end(sec_attempts *attempts, sec_verdict verdict, sec_entry_ending ending, const char *message) {
    sec_entry_run_end(attempts->current ? attempts->current : &attempts->tonight, verdict, ending, "%s", message);
    attempts->state = SEC_ENTRY_DONE;
}

const sec_entry_run *sec_deciding_run(const sec_attempts *attempts) {
    for (int k = 0; k < attempts->kept_count && attempts->tonight.verdict == SEC_PASS; k++)
        if (attempts->kept[k].verdict > SEC_PASS) return &attempts->kept[k];
    return &attempts->tonight;
}

json_t *sec_attempts_checks(const sec_attempts *attempts) {
    json_t *checks = sec_entry_run_checks(&attempts->tonight);
    for (int k = 0; k < attempts->kept_count; k++) {
        json_t *with_kept_seed = sec_entry_run_checks(&attempts->kept[k]);
        const char *title;
        json_t *check;
        json_object_foreach (with_kept_seed, title, check) {
            if (is_failure(check) && !is_failure(json_object_get(checks, title))) json_object_set(checks, title, check);
        }
        json_decref(with_kept_seed);
    }
    return checks;
}

/* Adds the titles of a run's failures to a set, and returns whether any was not there yet. The run itself counts as "".
 */
static bool add_failures(const sec_entry_run *run, json_t *failures) {
    const size_t before = json_object_size(failures);
    json_object_set_new(failures, "", json_true());

    json_t *checks = sec_entry_run_checks(run);
    const char *title;
    json_t *check;
    json_object_foreach (checks, title, check) {
        if (is_failure(check)) json_object_set_new(failures, title, json_true());
    }
    json_decref(checks);
    return json_object_size(failures) > before;
}

json_t *sec_attempts_seeds_to_keep(const sec_attempts *attempts) {
    const json_t *before = seeds_kept_before(attempts);
    json_t *seeds = json_array();
    json_t *failures = json_object();

    for (int k = 0; k < (int)json_array_size(before); k++) {
        const sec_entry_run *run = k < attempts->kept_count ? &attempts->kept[k] : NULL;
        if (run && run->verdict == SEC_PASS) continue;

        json_array_append(seeds, json_array_get(before, (size_t)k));
        if (run) add_failures(run, failures);
    }

    const sec_entry_run *tonight = &attempts->tonight;
    const bool may_keep = sec_phase_uses_seed(tonight->context.entry) && json_array_size(seeds) < SEC_MOST_KEPT_SEEDS;
    if (may_keep && has_found_fault(tonight) && add_failures(tonight, failures))
        json_array_append_new(seeds, json_integer((json_int_t)tonight->context.seed));

    json_decref(failures);
    return seeds;
}

const char *sec_newly_failing_check(const sec_history *history, const char *entry_name, json_t *checks) {
    const json_t *latest = sec_latest_record(history, entry_name);
    const json_t *verdicts = json_object_get(latest, "checks");
    if (!is_failure(latest) || json_object_size(verdicts) == 0) return NULL;

    const char *title;
    json_t *check;
    json_object_foreach (checks, title, check) {
        const bool failed_before =
            sec_json_text_is(verdicts, title, "fail") || sec_json_text_is(verdicts, title, "inconclusive");
        if (is_failure(check) && !failed_before) return title;
    }
    return NULL;
}

void sec_attempts_free(sec_attempts *attempts) {
    sec_entry_run_free(&attempts->tonight);
    for (int k = 0; k < attempts->kept_count; k++) sec_entry_run_free(&attempts->kept[k]);
    if (attempts->with_good_seed) sec_entry_run_free(attempts->with_good_seed);
}
