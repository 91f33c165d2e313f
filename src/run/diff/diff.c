/* Compares two files: pairs their entries, compares each pair, and sums up. */
#include "run/diff/diff.h"

#include "core/text.h"
#include "run/common/entry_result.h"
#include "run/diff/attributes.h"
#include "run/diff/names.h"
#include "run/diff/overview.h"
#include "run/diff/records.h"
#include "run/diff/renames.h"
#include "run/diff/tied.h"
#include "run/diff/values.h"
#include "store/checksums.h"
#include "store/gguf/original.h"
#include "store/record.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* With more differences than this, the text starts with an overview, and lists only so many of each kind. */
enum { MANY_DIFFERENCES = 20, LISTED_OF_MANY = 5 };

typedef struct {
    sec_diff_selection selection;
    sec_report *report;
    sec_diff_ranking ranking;
    sec_attribute_diff attributes;
    sec_tallies tallies;
    int64_t tensor_count;
    int64_t differing_tensor_count;
    int64_t tied_count;
    int64_t matched_count; /* of the tensors of a GGUF file that have been given the original's names */
    int64_t hidden_count;
    sec_pool pool;
} diff_job;

/* Begins a result under the pair's name, which shows both dtypes if they differ. */
static sec_result *begin_pair_result(sec_report *report, const sec_diff_pair *pair) {
    sec_entry renamed = *sec_pair_present_side(pair)->entry;
    renamed.name = pair->name;
    sec_result *result = sec_begin_entry_result(report, &renamed);

    const sec_entry *a = pair->a.entry;
    const sec_entry *b = pair->b.entry;
    if (a && b && (a->dtype != b->dtype || a->encoding != b->encoding))
        sec_put_text(result, "dtype", "%s/%s", a->type, b->type);
    return result;
}

/* Returns why a side's tensor cannot be read, or NULL if it can be, or if there is none. */
static const char *problem_of(const sec_diff_side *side) {
    return side->entry && !side->entry->is_external ? side->entry->problem : NULL;
}

/* Returns SEC_PASS if both sides of a pair exist and can be read. `rename_suggestion` may be NULL. */
static sec_verdict check_availability(const sec_diff_pair *pair, const char *rename_suggestion, sec_result *result) {
    const sec_diff_side *side = problem_of(&pair->a) ? &pair->a : &pair->b;
    if (problem_of(side)) {
        sec_put_text(result, "message", "cannot be read in %s: %s", side->file->path, problem_of(side));
        return SEC_ERROR;
    }

    if (!sec_pair_is_complete(pair)) {
        const char *path = sec_pair_present_side(pair)->file->path;
        sec_put_text(result, "diagnosis", "missing");
        if (rename_suggestion)
            sec_put_text(result, "message", "it is only in %s\n%s", path, rename_suggestion);
        else
            sec_put_text(result, "message", "it is only in %s", path);
        return SEC_FINDING;
    }

    if (pair->a.entry->is_external || pair->b.entry->is_external) {
        const sec_entry *external = pair->a.entry->is_external ? pair->a.entry : pair->b.entry;
        sec_put_text(result, "message", "it lies in %s, which only --follow reads", external->target);
        return SEC_INCONCLUSIVE;
    }
    return SEC_PASS;
}

static const char *kind_phrase(const sec_entry *entry) {
    return entry->kind == SEC_LINK ? "a link to " : "a tensor";
}

static const char *link_target(const sec_entry *entry) {
    return entry->kind == SEC_LINK ? entry->target : "";
}

/* Compares a pair in which at least one side is a link. Equal links pass because their target is compared under its own
 * name, but a selection may have left that out. */
static sec_verdict compare_links(const sec_diff_selection *selection, const sec_diff_pair *pair, sec_result *result) {
    const sec_entry *a = pair->a.entry;
    const sec_entry *b = pair->b.entry;
    if (a->kind != b->kind || strcmp(a->target, b->target) != 0) {
        sec_put_text(result, "diagnosis", "link");
        sec_put_text(result, "message", "%s%s against %s%s", kind_phrase(a), link_target(a), kind_phrase(b),
                     link_target(b));
        return SEC_FINDING;
    }

    const bool may_leave_out_target = selection->globs->count > 0 || selection->settings->ignore.count > 0;
    if (may_leave_out_target && !a->is_dangling) {
        sec_put_text(result, "message", "it links to %s, which is compared only under that name", a->target);
        return SEC_INCONCLUSIVE;
    }
    return SEC_PASS;
}

static sec_ranked_result compare_entries(const diff_job *job, const sec_diff_pair *pair, const sec_tolerance *tolerance,
                                         const char *rename_suggestion, sec_tally *tally) {
    sec_result *result = begin_pair_result(job->report, pair);
    sec_ranked_result ranked = {.result = result, .kind = SEC_DIFFERENCE_UNMEASURED};
    ranked.verdict = check_availability(pair, rename_suggestion, result);
    if (ranked.verdict != SEC_PASS) return ranked;

    const bool are_tensors = pair->a.entry->kind == SEC_TENSOR && pair->b.entry->kind == SEC_TENSOR;
    if (are_tensors) return sec_diff_values(pair, tolerance, result, tally);

    ranked.verdict = compare_links(&job->selection, pair, result);
    return ranked;
}

/* Takes the tensors that one file lacks only because they are tied out of the list, and passes them. */
static int pass_tied_tensors(diff_job *job, sec_diff_pair_list *list) {
    bool *is_tied = SEC_NEW(&job->pool, bool, list->count);
    if (!is_tied) return SEC_FAILED;

    for (int64_t i = 0; i < list->count; i++) {
        const sec_diff_pair *pair = &list->pairs[i];
        const sec_diff_pair *twin = sec_pair_is_complete(pair) ? NULL : sec_find_tied_pair(list, pair);
        if (!twin) continue;

        sec_result *result = begin_pair_result(job->report, pair);
        sec_put_text(result, "tied_to", "%s", twin->name);
        SEC_TRY(sec_ranking_add(&job->ranking, (sec_ranked_result){.result = result, .verdict = SEC_PASS}));
        is_tied[i] = true;
        job->tied_count++;
    }

    int64_t kept = 0;
    for (int64_t i = 0; i < list->count; i++) {
        list->pairs[kept] = list->pairs[i];
        kept += !is_tied[i];
    }
    list->count = kept;
    return 0;
}

/* Compares the tensors and the links, with their attributes. */
static int compare_tensors(diff_job *job) {
    sec_diff_pair_list list;
    SEC_TRY(sec_diff_pair_tensors(&job->selection, &job->pool, &list));
    SEC_TRY(pass_tied_tensors(job, &list));

    const char **rename_suggestions;
    SEC_TRY(sec_diff_suggest_renames(&list, &job->pool, &rename_suggestions));

    for (int64_t i = 0; i < list.count; i++) {
        const sec_diff_pair *pair = &list.pairs[i];
        sec_tolerance tolerance;
        SEC_TRY(sec_diff_tolerance(job->selection.settings, pair->name, &tolerance));

        sec_tally tally = {.name = pair->name, .tensors = 1, .only_in = {!pair->b.entry, !pair->a.entry}};
        const sec_ranked_result ranked = compare_entries(job, pair, &tolerance, rename_suggestions[i], &tally);
        tally.differing = sec_pair_is_complete(pair) && ranked.verdict != SEC_PASS;
        const char *diagnosis = sec_result_text(ranked.result, "diagnosis");
        tally.nonfinite = diagnosis && strcmp(diagnosis, "nonfinite") == 0;
        SEC_TRY(sec_tallies_add(&job->tallies, &tally));

        SEC_TRY(sec_ranking_add(&job->ranking, ranked));
        job->tensor_count++;
        if (ranked.verdict == SEC_FINDING) job->differing_tensor_count++;

        if (sec_pair_is_complete(pair)) SEC_TRY(sec_diff_attributes(&job->attributes, pair));
    }
    return 0;
}

static int compare_attributes_of_groups(diff_job *job) {
    sec_diff_pair_list list;
    SEC_TRY(sec_diff_pair_groups(&job->selection, &job->pool, &list));

    for (int64_t i = 0; i < list.count; i++) SEC_TRY(sec_diff_attributes(&job->attributes, &list.pairs[i]));
    return 0;
}

/* DistributedDataParallel and torch.compile each put a word before all names. */
static void append_prefix_hint(const diff_job *job, char *text, size_t size) {
    static const char *const prefixes[] = {"module._orig_mod.", "module.", "_orig_mod.", "model/", "state_dict/"};
    const sec_file *const files[] = {job->selection.a, job->selection.b};
    const sec_tally *model = &job->tallies.model;
    if (model->only_in[0] == 0 || model->only_in[1] == 0) return;

    for (int side = 0; side < 2; side++) {
        for (int64_t k = 1; k < files[side]->entries; k++) {
            const char *name = files[side]->entry[k].name;
            for (int p = 0; p < SEC_COUNT(prefixes); p++) {
                const size_t length = strlen(prefixes[p]);
                if (strncmp(name, prefixes[p], length) != 0 || !sec_file_find(files[1 - side], name + length)) continue;
                if (job->selection.settings->strip.count > 0) return;

                sec_append(text, size, "the names would match with --strip %s\n", prefixes[p]);
                return;
            }
        }
    }
}

static void append_notes(const diff_job *job, char *text, size_t size) {
    append_prefix_hint(job, text, size);
    if (job->hidden_count > 0) sec_append(text, size, "and %" PRId64 " more, which --all lists\n", job->hidden_count);

    const sec_file *const files[] = {job->selection.a, job->selection.b};
    for (int side = 0; side < 2; side++)
        if (files[side]->note) sec_append(text, size, "%s: %s\n", files[side]->path, files[side]->note);

    if (job->matched_count > 0)
        sec_append(text, size,
                   "%" PRId64 " tensors in GGUF are compared under the original's names, and in its layout\n",
                   job->matched_count);
    if (job->tied_count > 0)
        sec_append(text, size, "%" PRId64 " tied tensor%s stored in only one file, which is no difference\n",
                   job->tied_count, job->tied_count == 1 ? " is" : "s are");
}

/* A cosine close to 1 gets the digits that show how close. */
static void put_overall_distance(const sec_tallies *tallies, char *text, size_t size, sec_result *top) {
    const bool has_model = tallies->model.tensors > 0;
    const sec_tally *all = has_model ? &tallies->model : &tallies->training_state;
    const double gap = sec_tally_cosine_gap(all);
    if (all->sum_b_squared == 0 && all->sum_error_squared == 0) return;

    sec_put_real(top, "rel_l2", sec_tally_distance(all));
    sec_put_real(top, "cosine", 1 - gap);

    const int digits = gap > 0 ? (int)fmin(fmax(2 - log10(gap), 4), DBL_DIG) : 1;
    sec_append(text, size, "\noverall: relative distance %.3g, cosine %.*g", sec_tally_distance(all), digits,
               isnan(gap) ? NAN : 1 - gap);
    if (has_model && tallies->training_state.tensors > 0) sec_append(text, size, ", without the trainer's state");
    if (all->nonfinite > 0)
        sec_append(text, size, "; the NaN or Inf in %" PRId64 " of the tensors is left out", all->nonfinite);
}

static void put_summary(const diff_job *job) {
    char summary[4096] = "";
    append_notes(job, summary, sizeof summary / 2);
    if (job->tensor_count == 0) {
        SEC_APPEND(summary, "there are no tensors to compare");
    } else {
        const char *noun = job->tensor_count == 1 ? "tensor" : "tensors";
        const char *verb = job->differing_tensor_count == 1 ? "differs" : "differ";
        SEC_APPEND(summary, "%" PRId64 " of %" PRId64 " %s %s", job->differing_tensor_count, job->tensor_count, noun,
                   verb);
    }

    const int64_t attribute_count = job->attributes.difference_count;
    if (attribute_count > 0)
        SEC_APPEND(summary, ", and %" PRId64 " attribute%s", attribute_count, attribute_count == 1 ? "" : "s");

    const int64_t undecided_count = job->report->count[SEC_INCONCLUSIVE] + job->report->count[SEC_ERROR];
    if (undecided_count > 0) SEC_APPEND(summary, "; %" PRId64 " could not be compared", undecided_count);
    if (job->selection.a->dialect != job->selection.b->dialect)
        SEC_APPEND(summary, "; attributes are not compared across formats");

    put_overall_distance(&job->tallies, summary, sizeof summary, &job->report->top);
    sec_put_text(&job->report->top, "summary", "%s", summary);
}

static void report_results(diff_job *job) {
    const sec_diff_selection *selection = &job->selection;
    const bool are_many = job->differing_tensor_count + job->attributes.difference_count > MANY_DIFFERENCES;
    const int64_t most_shown = are_many && !selection->settings->lists_all ? LISTED_OF_MANY : INT64_MAX;
    job->hidden_count = sec_ranking_report(&job->ranking, most_shown, job->report);

    if (job->differing_tensor_count > MANY_DIFFERENCES) {
        const char *const paths[] = {selection->a->path, selection->b->path};
        sec_put_tallies(&job->tallies, &job->report->top);
        sec_put_overview(&job->tallies, paths, selection->settings->has_bars, &job->report->top);
    }
    put_summary(job);
}

static int compare_files(diff_job *job, const char *a_path, const char *b_path) {
    const sec_diff_selection *selection = &job->selection;

    /* A malformed tolerance is refused before any file is opened, and even if there is no tensor to apply it to. */
    sec_tolerance unused;
    SEC_TRY(sec_diff_tolerance(selection->settings, "", &unused));

    SEC_TRY(sec_file_open(selection->a, a_path, &selection->settings->read));
    SEC_TRY(sec_file_open(selection->b, b_path, &selection->settings->read));
    if (sec_is_record(selection->a) && sec_is_record(selection->b)) return sec_diff_records(selection, job->report);

    SEC_TRY(sec_gguf_match_original(selection->a, selection->b, &job->matched_count));
    SEC_TRY(sec_gguf_match_original(selection->b, selection->a, &job->matched_count));

    job->attributes = (sec_attribute_diff){
        .ignored = &selection->settings->ignore_attributes,
        .has_secant_file = sec_has_root_hash(selection->a) || sec_has_root_hash(selection->b),
        .report = job->report,
        .ranking = &job->ranking,
    };

    SEC_TRY(compare_tensors(job));
    SEC_TRY(compare_attributes_of_groups(job));

    report_results(job);
    return 0;
}

int sec_run_diff(const sec_diff_settings *settings, const char *a_path, const char *b_path, const sec_words *globs,
                 sec_report *report) {
    static const char *const columns[] = {"dtype", "shape", "mismatches", "max_abs", "max_ulps", "rel_l2", NULL};
    report->columns = columns;
    report->brief = true;

    sec_file a = {0};
    sec_file b = {0};
    diff_job job = {.selection = {.settings = settings, .globs = globs, .a = &a, .b = &b}, .report = report};
    const int status = compare_files(&job, a_path, b_path);

    sec_file_close(&a);
    sec_file_close(&b);
    sec_tallies_free(&job.tallies);
    sec_ranking_free(&job.ranking);
    sec_pool_free(&job.pool);
    return status;
}
