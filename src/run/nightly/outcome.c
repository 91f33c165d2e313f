/* A finished task as a result, and as an entry of the history. */
#include "core/text.h"
#include "run/nightly/nightly.h"

#include <math.h>

enum { MOST_KEPT = 500 };

/* Keeps the command's results that are kernels' or did not pass, and the share of each that did. */
static int survey(const sec_task_of_night *t, json_t *kept, json_t *shares) {
    const json_t *results = json_object_get(t->own, "results");
    int skips = 0;
    for (size_t k = 0; k < json_array_size(results); k++) {
        json_t *result = json_array_get(results, k), *share = json_object_get(result, "share");
        const bool passed = strcmp(sec_json_text(result, "verdict"), "pass") == 0;
        char title[512];
        SEC_PRINT(title, "%s", sec_json_text(result, "name"));
        if (json_object_get(result, "device"))
            SEC_APPEND(title, " %s %s", sec_json_text(result, "dtype"), sec_json_text(result, "device"));
        if (passed && json_is_number(share)) json_object_set(shares, title, share);
        if ((share || !passed) && json_array_size(kept) < MOST_KEPT) json_array_append(kept, result);
        skips += strcmp(sec_json_text(result, "verdict"), "skip") == 0;
    }
    return skips;
}

static void describe_failure(const sec_task_of_night *t, sec_result *result) {
    static const char *const copied[] = {"tensor", "index", "step", "layer", "op"};
    json_t *heat = sec_task_heat(t);
    sec_put_text(result, "diagnosis", "%s", t->diagnosis && *t->diagnosis ? t->diagnosis : "unknown");
    for (int k = 0; k < SEC_COUNT(copied); k++)
        sec_put_value(result, copied[k], json_object_get(t->culprit, copied[k]));
    if (*sec_json_text(t->culprit, "saved")) sec_put_text(result, "saved", "%s", sec_json_text(t->culprit, "saved"));
    if (t->command.count) sec_put_text(result, "replay", "%s", sec_task_replay(t, sec_json_text(t->culprit, "replay")));
    sec_put_value(result, "heat", heat);
    json_decref(heat);
}

/* A known failure leaves the run green, but not one that could not run. The history has it as the failure that it is.
 */
json_t *sec_task_report(const sec_task_of_night *t, const json_t *history, sec_report *report) {
    static const char *const curves[] = {"loss_curve", "drift", "nudge_drift"};
    const bool is_bad = t->verdict > SEC_PASS;
    const bool has_run = !is_bad || !t->diagnosis ||
                         !strstr("absent error interrupted", *t->diagnosis ? t->diagnosis : "?") || t->culprit;
    const char *known = has_run ? t->entry->known : NULL;
    sec_result *result = sec_result_begin(report, t->entry->name);
    json_t *kept = json_array(), *shares = json_object(), *loss = json_object_get(t->own, "valid_loss");
    const int skips = survey(t, kept, shares);
    json_t *now = json_pack("{s:s, s:f, s:o, s:O*}", "verdict", sec_verdict_name(t->verdict), "seconds", t->seconds,
                            "shares", shares, "loss", json_is_number(loss) ? loss : NULL);
    char warning[2048] = "";
    sec_history_judge(history, t->entry->name, now, result, warning, sizeof warning);
    const char *change = sec_result_text(result, "change");
    sec_put_real(result, "seconds", t->seconds);
    if (t->is_seeded)
        sec_put_unsigned(result, "seed", t->seed), json_object_set_new(now, "seed", json_integer((json_int_t)t->seed));
    if (t->line) sec_put_text(result, "command", "%s", t->line);
    sec_put_text(result, "folder", "%s", t->folder);
    sec_put_text(result, "_detail", "%.1f s%s%s", t->seconds, change && strcmp(change, "none") != 0 ? ", " : "",
                 !change || strcmp(change, "none") == 0 ? ""
                 : strcmp(change, "still") == 0         ? "still failing"
                                                        : change);
    if (known) sec_put_text(result, "known", "%s", known);
    if (known && is_bad)
        sec_put_text(result, "message", "a known failure: %s\n%s", known, t->message);
    else if (*t->message)
        sec_put_text(result, "message", "%s", t->message);
    if (is_bad) describe_failure(t, result);
    if (known && t->verdict == SEC_PASS) SEC_APPEND(warning, "it is marked as a known failure, and now passes\n");
    if (skips && t->verdict == SEC_PASS)
        SEC_APPEND(warning, "%d of its checks %s skipped\n", skips, skips == 1 ? "was" : "were");
    if (*warning) sec_put_text(result, "warning", "%.*s", (int)strlen(warning) - 1, warning);
    for (int k = 0; k < SEC_COUNT(curves); k++) sec_put_value(result, curves[k], json_object_get(t->own, curves[k]));
    sec_put_value(result, "checks", kept);
    json_decref(kept);
    sec_result_add(report, result, known && is_bad ? SEC_SKIP : t->verdict);
    return now;
}
