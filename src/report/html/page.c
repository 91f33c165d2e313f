/* Writes the sections of the HTML page. They are drawn from the JSON of the run, in which each result is an entry of
 * the suite, with its checks, its curves and its trend over earlier nights. */
#include "report/html/page.h"

#include "core/text.h"
#include "report/escape.h"
#include "report/html/charts.h"
#include "report/html/style.h"
#include "report/nightly_json.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static const char *const VERDICT_SYMBOLS[] = {
    [SEC_SKIP] = "&#9675;",  /* a circle */
    [SEC_PASS] = "&#10003;", /* a tick */
    [SEC_INCONCLUSIVE] = "?",
    [SEC_FINDING] = "&#10007;", /* a cross */
};

static bool has_text(const json_t *object, const char *key) {
    return sec_text_of(object, key)[0] != '\0';
}

static bool text_equals(const json_t *object, const char *key, const char *expected) {
    return strcmp(sec_text_of(object, key), expected) == 0;
}

/* Returns the verdict that the page shows for an object. An error is shown as a failure, and NULL as a skip. */
static sec_verdict verdict_of(const json_t *object) {
    if (text_equals(object, "verdict", "fail") || text_equals(object, "verdict", "error")) return SEC_FINDING;
    if (text_equals(object, "verdict", "inconclusive")) return SEC_INCONCLUSIVE;
    if (text_equals(object, "verdict", "pass")) return SEC_PASS;
    return SEC_SKIP;
}

/* Returns the name of an object's verdict, which is also its CSS class. */
static const char *verdict_name_of(const json_t *object) {
    return sec_verdict_name(verdict_of(object));
}

/* Prints an escaped text between two pieces of markup, or nothing at all if the text is empty. Text from a user or a
 * file reaches the page only through here. */
static void print_wrapped(FILE *out, const char *markup_before, const char *text, const char *markup_after) {
    if (!*text) return;

    fputs(markup_before, out);
    sec_print_markup_text(out, text, strlen(text));
    fputs(markup_after, out);
}

static void print_head(FILE *out, const json_t *run) {
    fputs("<!doctype html>\n"
          "<html lang='en'>"
          "<meta charset='utf-8'>"
          "<meta name='viewport' content='width=device-width'>"
          "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
          out);
    fprintf(out, "<style>%s</style>\n", sec_html_style);
    print_wrapped(out, "<title>Secant nightly: ", sec_text_of(run, "verdict"), "</title>\n");
}

/* Prints the verdict of the run, and the first line of its summary or else its error. */
static void print_headline(FILE *out, const json_t *run) {
    const char *label = run ? verdict_name_of(run) : "error";
    fprintf(out, "<h1>Secant nightly <b class='%s'>%s</b></h1>", verdict_name_of(run), label);

    print_wrapped(out, "<p class='fail'>", sec_text_of(run, "message"), "</p>\n");

    const char *summary = sec_text_of(run, "summary");
    char line[512];
    SEC_PRINT(line, "%.*s", (int)strcspn(summary, "\n"), summary);
    print_wrapped(out, "<p class='summary'>", line, "</p>\n");

    print_wrapped(out, "<small>", sec_text_of(run, "run"), "</small>");
    print_wrapped(out, "<small>, ", sec_text_of(run, "label"), "</small>");
    SEC_PRINT(line, "%.12s", sec_text_of(run, "commit"));
    print_wrapped(out, "<small>, commit ", line,
                  json_object_get(run, "dirty") ? " with uncommitted changes</small>" : "</small>");
}

/* Prints an entry's verdict, and how it has changed since the night before. */
static void print_badges(FILE *out, const json_t *entry) {
    if (sec_urgency_of(entry) != SEC_KNOWN_FAILURE)
        fprintf(out, "<b class='%s'>%s</b>", verdict_name_of(entry), verdict_name_of(entry));
    print_wrapped(out, " <b>", sec_standing_of(entry), "</b>");
}

static void print_heat_map_figure(FILE *out, const json_t *heat_map) {
    fputs("<figure>", out);
    sec_html_heat_map(out, json_object_get(heat_map, "rows"));

    const double largest_error = json_number_value(json_object_get(heat_map, "largest"));
    print_wrapped(out, "<figcaption>The error in ", sec_text_of(heat_map, "tensor"), " ");
    print_wrapped(out, "", sec_text_of(heat_map, "shape"), ", with the last axis across. ");
    fprintf(out, "Full red is %.2g, fading over six decades; violet is not finite.", largest_error);
    fputs("</figcaption></figure>", out);
}

/* Prints a link to each log and tensor. Their paths are Secant's own, and need no escapes of a URL. */
static void print_links(FILE *out, const json_t *entry, const char *links_from) {
    const json_t *files = json_object_get(entry, "files");
    for (size_t k = 0; k < json_array_size(files); k++) {
        const char *path = json_string_value(json_array_get(files, k));
        fprintf(out, " <a href=\"%s", links_from);
        print_wrapped(out, "", path, "\">");
        print_wrapped(out, "", strrchr(path, '/') ? strrchr(path, '/') + 1 : path, "</a>");
    }
}

static void print_verdict_symbols(FILE *out, const json_t *verdicts) {
    for (size_t k = 0; k < json_array_size(verdicts); k++) {
        json_t *night = json_pack("{s:O}", "verdict", json_array_get(verdicts, k));
        fprintf(out, "<span class='%s'>%s</span>", verdict_name_of(night), VERDICT_SYMBOLS[verdict_of(night)]);
        json_decref(night);
    }
}

/* Where several kernels or tests of an entry fail, each has a history, a map and a replay of its own. */
static void print_failing_checks(FILE *out, const json_t *checks) {
    size_t failing = 0;
    for (size_t k = 0; k < json_array_size(checks); k++) failing += verdict_of(json_array_get(checks, k)) > SEC_PASS;

    for (size_t k = 0; k < json_array_size(checks) && failing > 1; k++) {
        const json_t *check = json_array_get(checks, k);
        if (verdict_of(check) <= SEC_PASS || !has_text(check, "change")) continue;

        print_wrapped(out, "<details><summary>", sec_text_of(check, "name"), " ");
        print_wrapped(out, "", sec_text_of(check, "dtype"), " ");
        print_badges(out, check);
        print_verdict_symbols(out, json_object_get(check, "trend"));
        print_wrapped(out, "</summary><pre>", has_text(check, "message") ? sec_text_of(check, "message") : " ",
                      "</pre>");
        if (json_is_object(json_object_get(check, "heat"))) print_heat_map_figure(out, json_object_get(check, "heat"));
        print_wrapped(out, "<pre class='replay'>", sec_text_of(check, "replay"), "</pre>");
        fputs("</details>", out);
    }
}

static void print_failure(FILE *out, const json_t *entry, size_t position, const char *links_from) {
    fprintf(out, "<article id='entry%zu' class='%s'>", position,
            sec_urgency_of(entry) == SEC_KNOWN_FAILURE ? "known" : "");
    print_wrapped(out, "<h3>", sec_text_of(entry, "name"), " ");
    print_badges(out, entry);
    print_wrapped(out, " <b>", sec_text_of(entry, "diagnosis"), "</b>");
    fputs("</h3>", out);

    print_wrapped(out, "<pre>", sec_text_of(entry, "message"), "</pre>");
    print_wrapped(out, "<p class='since'>", sec_text_of(entry, "since"), "</p>");
    const json_t *heat_map = json_object_get(entry, "heat");
    if (heat_map) print_heat_map_figure(out, heat_map);

    print_wrapped(out, "<h4>Replay</h4><pre class='replay'>", sec_text_of(entry, "replay"), "</pre>");
    print_wrapped(out, "<h4>Find the commit</h4><pre class='replay'>", sec_text_of(entry, "bisect"), "</pre>");
    print_failing_checks(out, json_object_get(entry, "checks"));

    fputs("<small>", out);
    print_links(out, entry, links_from);
    fputs("</small></article>\n", out);
}

/* Prints a line for each new failure, so that all of them are on the first screen. */
static void print_new_failures(FILE *out, const json_t *entries) {
    bool has_heading = false;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (sec_urgency_of(entry) != SEC_NEW_FAILURE) continue;

        fprintf(out, "%s<li><a href='#entry%zu'>", has_heading ? "" : "<h2>New tonight</h2><ul>", i);
        has_heading = true;
        print_wrapped(out, "", sec_text_of(entry, "name"), "</a>");
        print_wrapped(out, " <b>", sec_text_of(entry, "diagnosis"), "</b>");

        char line[200];
        const char *message = sec_text_of(entry, "message");
        SEC_PRINT(line, "%.*s", (int)strcspn(message, "\n"), message);
        print_wrapped(out, " <small>", line, "</small>");
    }
    if (has_heading) fputs("</ul>\n", out);
}

static void print_failures(FILE *out, const json_t *entries, const char *links_from) {
    bool has_heading = false;
    for (sec_urgency urgency = SEC_NEW_FAILURE; urgency < SEC_NO_FAILURE; urgency++) {
        for (size_t i = 0; i < json_array_size(entries); i++) {
            if (sec_urgency_of(json_array_get(entries, i)) != urgency) continue;

            if (!has_heading) fputs("<h2>Failures</h2>", out);
            has_heading = true;
            print_failure(out, json_array_get(entries, i), i, links_from);
        }
    }
}

static void print_verdict_of_each_night(FILE *out, const json_t *trend) {
    for (size_t i = 0; i < json_array_size(trend); i++) {
        const json_t *night = json_array_get(trend, i);
        fprintf(out, "<span class='%s'", verdict_name_of(night));
        print_wrapped(out, " title=\"", sec_text_of(night, "run"), "\"");
        fprintf(out, ">%s</span><wbr>", VERDICT_SYMBOLS[verdict_of(night)]);
    }
}

static void print_trend_row(FILE *out, const json_t *entry, const char *links_from) {
    static const char *const sparkline_keys[] = {"share", "loss", "seconds"};

    print_wrapped(out, "\n<tr><td>", sec_text_of(entry, "name"), "");
    print_wrapped(out, "<br><small class='inconclusive'>", sec_text_of(entry, "warning"), "</small>");
    const bool is_among_failures = has_text(entry, "diagnosis");
    if (!is_among_failures) print_wrapped(out, "<br><small>", sec_text_of(entry, "message"), "</small>");

    fputs("<td>", out);
    print_badges(out, entry);

    const json_t *trend = json_object_get(entry, "trend");
    fputs("<td>", out);
    print_verdict_of_each_night(out, trend);
    for (int k = 0; k < SEC_COUNT(sparkline_keys); k++) {
        fputs("<td class='figure'>", out);
        sec_html_sparkline(out, trend, sparkline_keys[k]);
    }

    fputs("<td class='figure'><small>", out);
    print_links(out, entry, links_from);
    fputs("</small>", out);
}

static void print_trends(FILE *out, const json_t *entries, const char *links_from) {
    fputs("<h2>Entries, and their trends across nights</h2>"
          "<div class='wide'><table>"
          "<tr><th>Entry<th>Result<th>Nights<th>Fraction of bound<th>Loss<th>Seconds<th>Logs",
          out);
    for (size_t i = 0; i < json_array_size(entries); i++) print_trend_row(out, json_array_get(entries, i), links_from);
    fputs("</table></div>\n", out);
}

/* The kernels that were checked, with a row for each op, and a column for each device and dtype. */
typedef struct {
    json_t *rows;    /* rows[op][column] is the worst check of that kernel */
    json_t *columns; /* only the keys count: they are the headings, in the order in which they first appeared */
} kernel_grid;

static void add_check_to_grid(kernel_grid *grid, json_t *check) {
    if (!has_text(check, "device") || !has_text(check, "dtype")) return;

    char column[256];
    SEC_PRINT(column, "%s\n%s", sec_text_of(check, "device"), sec_text_of(check, "dtype"));
    json_object_set_new(grid->columns, column, json_null());

    const char *op = has_text(check, "op") ? sec_text_of(check, "op") : sec_text_of(check, "name");
    if (!json_object_get(grid->rows, op)) json_object_set_new(grid->rows, op, json_object());
    json_t *row = json_object_get(grid->rows, op);

    const json_t *worst_so_far = json_object_get(row, column);
    if (!worst_so_far || verdict_of(check) > verdict_of(worst_so_far)) json_object_set(row, column, check);
}

/* `check` is NULL for a kernel that was not checked. */
static void print_grid_cell(FILE *out, const json_t *check) {
    fprintf(out, "<td class='figure %s'>", verdict_name_of(check));
    if (!check) return;

    fputs(VERDICT_SYMBOLS[verdict_of(check)], out);
    if (verdict_of(check) == SEC_PASS) fprintf(out, " %.2f", json_number_value(json_object_get(check, "share")));
}

static void print_grid_row(FILE *out, const char *op, const json_t *checks, json_t *columns) {
    print_wrapped(out, "\n<tr><td>", op, "");
    for (void *column = json_object_iter(columns); column; column = json_object_iter_next(columns, column))
        print_grid_cell(out, json_object_get(checks, json_object_iter_key(column)));
}

static void print_grid(FILE *out, json_t *rows, json_t *columns) {
    fputs("<h2>Op by device by dtype</h2>"
          "<small>A number is the fraction of its error bound that the kernel used.</small>"
          "<div class='wide'><table id='grid'><tr><th>Op",
          out);
    for (void *column = json_object_iter(columns); column; column = json_object_iter_next(columns, column))
        print_wrapped(out, "<th style='white-space:pre'>", json_object_iter_key(column), "");

    for (void *row = json_object_iter(rows); row; row = json_object_iter_next(rows, row))
        print_grid_row(out, json_object_iter_key(row), json_object_iter_value(row), columns);
    fputs("</table></div>\n", out);
}

static void print_kernels(FILE *out, const json_t *entries) {
    kernel_grid grid = {.rows = json_object(), .columns = json_object()};
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *checks = json_object_get(json_array_get(entries, i), "checks");
        for (size_t j = 0; j < json_array_size(checks); j++) add_check_to_grid(&grid, json_array_get(checks, j));
    }

    if (json_object_size(grid.rows) > 0) print_grid(out, grid.rows, grid.columns);
    json_decref(grid.rows);
    json_decref(grid.columns);
}

/* A line chart that an entry gets if it has the curve for it. */
typedef struct {
    const char *solid_key;
    const char *dashed_key; /* or NULL */
    sec_chart_scale scale;
    const char *caption; /* follows the entry's name */
} chart_kind;

static const chart_kind CHART_KINDS[] = {
    {.solid_key = "loss_curve", .scale = SEC_LINEAR_SCALE, .caption = ": training loss"},
    {.solid_key = "drift",
     .dashed_key = "nudge_drift",
     .scale = SEC_LOG_SCALE,
     .caption = ": drift of B from A, and (dashed) of a one-ULP nudge"},
};

static void print_chart_figure(FILE *out, const json_t *entry, const chart_kind *kind) {
    const json_t *solid = json_object_get(entry, kind->solid_key);
    const json_t *dashed = kind->dashed_key ? json_object_get(entry, kind->dashed_key) : NULL;

    fputs("<figure>", out);
    sec_html_line_chart(out, solid, dashed, kind->scale);
    print_wrapped(out, "<figcaption>", sec_text_of(entry, "name"), kind->caption);
    fputs("</figcaption></figure>\n", out);
}

static void print_charts(FILE *out, const json_t *entries) {
    bool has_heading = false;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        for (int k = 0; k < SEC_COUNT(CHART_KINDS); k++) {
            const size_t point_count = json_array_size(json_object_get(entry, CHART_KINDS[k].solid_key));
            if (point_count < 2) continue;

            if (!has_heading) fputs("<h2>Loss and drift</h2>", out);
            has_heading = true;
            print_chart_figure(out, entry, &CHART_KINDS[k]);
        }
    }
}

/* Prints what it takes to repeat the run: its seed, its suite, and the machine with its devices. */
static void print_environment(FILE *out, const json_t *run) {
    static const char *const keys[] = {"suite", "commit", "host", "system", "cpu", "versions"};

    fputs("<h2>Record</h2><table>", out);
    fprintf(out, "<tr><th style='white-space:nowrap;min-width:70px'>seed<td>%lld",
            json_integer_value(json_object_get(run, "seed")));
    for (int k = 0; k < SEC_COUNT(keys); k++) {
        if (!has_text(run, keys[k])) continue;

        fprintf(out, "<tr><th>%s", keys[k]);
        print_wrapped(out, "<td>", sec_text_of(run, keys[k]), "");
    }

    const json_t *devices = json_object_get(run, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        const bool is_usable = verdict_of(device) == SEC_PASS;
        print_wrapped(out, "<tr><th>", sec_text_of(device, "name"), "<td>");
        print_wrapped(out, "", sec_text_of(device, is_usable ? "description" : "message"), "");
    }
    fputs("</table>\n", out);
}

void sec_html_finish(const sec_printer *printer) {
    FILE *out = printer->out;
    json_t *run = sec_report_as_json(printer->report);
    const json_t *entries = json_object_get(run, "results");

    /* The path from the page to the folder of its run. */
    const char *links_from = sec_result_text(&printer->report->top, "_links_from");
    if (!links_from) links_from = "";

    print_head(out, run);
    print_headline(out, run);
    print_new_failures(out, entries);
    print_failures(out, entries, links_from);
    print_trends(out, entries, links_from);
    print_kernels(out, entries);
    print_charts(out, entries);
    print_environment(out, run);
    fputs("</html>\n", out);

    json_decref(run);
}
