/* A nightly run as one page that needs no script and loads nothing. It is drawn from the run's JSON. */
#include "report/html.h"

#include "core/text.h"

#include <stdlib.h>

static const char STYLE[] =
    ":root{color-scheme:light "
    "dark;--page:#fff;--ink:#1d2228;--dim:#59636e;--rule:#d5dae0;--well:#f4f6f8;--pass:#17753a;"
    "--fail:#c4222e;--open:#8f6200;--line:#1560c8;--odd:#8a3ad8}"
    "@media(prefers-color-scheme:dark){:root{--page:#12161b;--ink:#e4e9ee;--dim:#9aa5b1;--rule:#363e47;--well:#1b2128;"
    "--pass:#52c675;--fail:#ff7a73;--open:#e2b13c;--line:#6cb0ff;--odd:#c792ff}}"
    "body{font:15px/1.45 system-ui,sans-serif;background:var(--page);color:var(--ink);max-width:1040px;margin:0 "
    "auto;padding:16px 20px 48px;overflow-wrap:anywhere}"
    "h1{font-size:24px;margin-bottom:4px}h2{font-size:18px;margin-top:32px}h3{font-size:16px;margin:0}"
    "article{border:1px solid var(--rule);border-left:4px solid var(--fail);border-radius:6px;padding:12px "
    "16px;margin:12px 0}"
    "pre{background:var(--well);padding:8px "
    "10px;border-radius:4px;white-space:pre-wrap;font-size:13px}.replay{user-select:all}"
    ".wide{overflow-x:auto}table{border-collapse:collapse}td,th{border-bottom:1px solid var(--rule);padding:4px 12px "
    "4px 0;text-align:left;vertical-align:top}"
    "th{font-weight:600}.wide td,.wide "
    "th{overflow-wrap:normal}td.figure{white-space:nowrap}small,figcaption,.skip{color:var(--dim)}.pass{color:var(--"
    "pass)}.fail{color:var(--fail)}.inconclusive{color:var(--open)}"
    "b{border:1px solid;border-radius:10px;padding:0 8px;font-size:13px;white-space:nowrap}"
    "figure{display:inline-block;margin:8px 24px 8px "
    "0;max-width:100%;vertical-align:top}figcaption{max-width:400px;font-size:13px}"
    "svg{max-width:100%;vertical-align:middle}text{fill:var(--dim);font-size:11px}polyline,.axis{fill:none;stroke-"
    "width:1.6}"
    ".axis{stroke:var(--rule)}.line0{stroke:var(--line)}.line1{stroke:var(--dim);stroke-dasharray:4 3}"
    ".heat{background:var(--well);outline:1px solid "
    "var(--rule);shape-rendering:crispEdges}rect{fill:var(--fail)}.nonfinite{fill:var(--odd)}";

#define EACH(item, array) for (size_t item##_at = 0; ((item) = json_array_get(array, item##_at)); item##_at++)

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool has(const json_t *object, const char *key, const char *text) {
    return strcmp(text_of(object, key), text) == 0;
}

/* Text from a user or a file reaches the page only through here. */
static void put(FILE *out, const char *before, const char *text, const char *after) {
    if (!*text) return;
    fputs(before, out);
    sec_escape(out, text, strlen(text), (sec_dialect){"\n", sec_markup_entity});
    fputs(after, out);
}

static int rank_of(const json_t *result) {
    return has(result, "verdict", "fail") || has(result, "verdict", "error") ? 3
           : has(result, "verdict", "inconclusive")                          ? 2
                                                                             : has(result, "verdict", "pass");
}

static const char *const classes[] = {"skip", "pass", "inconclusive", "fail"}, *const marks[] = {"&#9675;", "&#10003;",
                                                                                                 "?", "&#10007;"};

static void put_badges(FILE *out, const json_t *result) {
    const bool is_known = *text_of(result, "known") && *text_of(result, "diagnosis");
    fprintf(out, "<b class='%s'>%s</b>", classes[rank_of(result)],
            is_known ? "known failure" : classes[rank_of(result)]);
    if (!has(result, "change", "none"))
        put(out, " <b>", has(result, "change", "still") ? "still failing" : text_of(result, "change"), "</b>");
}

static void put_failure(FILE *out, const json_t *result) {
    const json_t *heat = json_object_get(result, "heat");
    put(out, "<article><h3>", text_of(result, "name"), " ");
    put_badges(out, result);
    put(out, " <b>", text_of(result, "diagnosis"), "</b>");
    fputs("</h3>", out);
    put(out, "<pre>", text_of(result, "message"), "</pre>");
    if (heat) {
        fputs("<figure>", out);
        sec_html_heat(out, json_object_get(heat, "rows"));
        put(out, "<figcaption>The error in ", text_of(heat, "tensor"), " ");
        put(out, "", text_of(heat, "shape"), ", with the last axis across. ");
        fprintf(out, "Full red is %.2g, fading over six decades; violet is not finite.</figcaption></figure>",
                json_number_value(json_object_get(heat, "largest")));
    }
    put(out, "<pre class='replay'>", text_of(result, "replay"), "</pre>");
    put(out, "<small>Logs and tensors: ", text_of(result, "folder"), "</small>");
    fputs("</article>\n", out);
}

static void put_entries(FILE *out, const json_t *results) {
    const json_t *result, *point;
    fputs("<h2>Entries, and their trends across nights</h2><div "
          "class='wide'><table><tr><th>Entry<th>Result<th>Nights<th>Share of bound<th>Loss<th>Seconds",
          out);
    EACH (result, results) {
        const json_t *trend = json_object_get(result, "trend");
        put(out, "\n<tr><td>", text_of(result, "name"), "");
        put(out, "<br><small class='inconclusive'>", text_of(result, "warning"), "</small>");
        if (!*text_of(result, "diagnosis")) put(out, "<br><small>", text_of(result, "message"), "</small>");
        fputs("<td>", out);
        put_badges(out, result);
        fputs("<td>", out);
        EACH (point, trend) {
            fprintf(out, "<span class='%s'", classes[rank_of(point)]);
            put(out, " title=\"", text_of(point, "run"), "\"");
            fprintf(out, ">%s</span><wbr>", marks[rank_of(point)]);
        }
        for (int k = 0; k < 3; k++)
            fputs("<td class='figure'>", out),
                sec_html_spark(out, trend, (const char *[]){"share", "loss", "seconds"}[k]);
    }
    fputs("</table></div>\n", out);
}

/* cells[op][device and dtype] is the worst check of that kernel. */
static void gather_cells(const json_t *results, json_t *cells, json_t *columns) {
    json_t *result, *check;
    EACH (result, results)
        EACH (check, json_object_get(result, "checks")) {
            const char *op = text_of(check, *text_of(check, "op") ? "op" : "name");
            char column[256];
            if (!*text_of(check, "device") || !*text_of(check, "dtype")) continue;
            SEC_PRINT(column, "%s\n%s", text_of(check, "device"), text_of(check, "dtype"));
            if (!json_object_get(cells, op)) json_object_set_new(cells, op, json_object());
            const json_t *before = json_object_get(json_object_get(cells, op), column);
            if (!before || rank_of(check) > rank_of(before)) json_object_set(json_object_get(cells, op), column, check);
            json_object_set_new(columns, column, json_null());
        }
}

static void put_grid(FILE *out, const json_t *results) {
    json_t *cells = json_object(), *columns = json_object(), *row, *unused;
    const char *op, *column;
    gather_cells(results, cells, columns);
    if (json_object_size(cells))
        fputs("<h2>Op by device by dtype</h2><small>A number is the share of its bound that the kernel "
              "used.</small><div class='wide'><table id='grid'><tr><th>Op",
              out);
    json_object_foreach (columns, column, unused) put(out, "<th style='white-space:pre'>", column, "");
    json_object_foreach (cells, op, row) {
        put(out, "\n<tr><td>", op, "");
        json_object_foreach (columns, column, unused) {
            const json_t *check = json_object_get(row, column);
            fprintf(out, "<td class='figure %s'>%s", classes[rank_of(check)], check ? marks[rank_of(check)] : "");
            if (has(check, "verdict", "pass"))
                fprintf(out, " %.2f", json_number_value(json_object_get(check, "share")));
        }
    }
    if (json_object_size(cells)) fputs("</table></div>\n", out);
    json_decref(cells), json_decref(columns);
}

static void put_curves(FILE *out, const json_t *results) {
    const char *heading = "<h2>Loss and drift</h2>";
    const json_t *result;
    EACH (result, results)
        for (int is_drift = 0; is_drift < 2; is_drift++) {
            const json_t *series = json_object_get(result, is_drift ? "drift" : "loss_curve");
            if (json_array_size(series) < 2) continue;
            fprintf(out, "%s<figure>", heading);
            sec_html_curves(out, series, is_drift ? json_object_get(result, "nudge_drift") : NULL, is_drift);
            put(out, "<figcaption>", text_of(result, "name"),
                is_drift ? ": drift of B from A, and (dashed) of a one-ULP nudge" : ": training loss");
            fputs("</figcaption></figure>\n", out);
            heading = "";
        }
}

static void put_record(FILE *out, const json_t *run) {
    static const char *const keys[] = {"suite", "host", "system", "cpu", "versions"};
    const json_t *device;
    fprintf(out, "<h2>Record</h2><table><tr><th style='white-space:nowrap;min-width:70px'>seed<td>%lld",
            json_integer_value(json_object_get(run, "seed")));
    for (int k = 0; k < SEC_COUNT(keys); k++)
        fprintf(out, "<tr><th>%s", keys[k]), put(out, "<td>", text_of(run, keys[k]), "");
    EACH (device, json_object_get(run, "devices")) {
        put(out, "<tr><th>", text_of(device, "name"), "<td>");
        put(out, "", text_of(device, has(device, "verdict", "pass") ? "description" : "message"), "");
    }
    fputs("</table>\n", out);
}

void sec_html_finish(sec_printer *printer) {
    FILE *out = printer->out;
    size_t size;
    char *text = sec_report_text(printer->report, SEC_AS_JSON, &size), summary[256];
    json_t *run = text ? json_loadb(text, size, JSON_ALLOW_NUL, NULL) : NULL;
    const json_t *results = json_object_get(run, "results"), *result;
    const char *heading = "<h2>Failures</h2>";
    fprintf(out,
            "<!doctype html>\n<html lang='en'><meta charset='utf-8'><meta name='viewport' content='width=device-width'>"
            "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src "
            "'unsafe-inline'\">\n<style>%s</style>\n",
            STYLE);
    put(out, "<title>Secant nightly: ", text_of(run, "verdict"), "</title>\n");
    fprintf(out, "<h1>Secant nightly <b class='%s'>%s</b></h1>", classes[rank_of(run)],
            run ? classes[rank_of(run)] : "error");
    SEC_PRINT(summary, "%s: %.*s", text_of(run, "run"), (int)strcspn(text_of(run, "summary"), "\n"),
              text_of(run, "summary"));
    put(out, "<p>", has(run, "verdict", "error") ? text_of(run, "message") : summary, "</p>\n");
    for (int rank = 3; rank >= 0; rank--)
        EACH (result, results) {
            if (rank_of(result) != rank || !*text_of(result, "diagnosis")) continue;
            fputs(heading, out);
            put_failure(out, result);
            heading = "";
        }
    put_entries(out, results);
    put_grid(out, results);
    put_curves(out, results);
    put_record(out, run);
    fputs("</html>\n", out);
    json_decref(run);
    free(text);
}
