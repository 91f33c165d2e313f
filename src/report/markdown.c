#include "report/markdown.h"

#include "report/escape.h"
#include "report/nightly_json.h"

#include <ctype.h>
#include <string.h>

/* GitHub shows at most a megabyte of a job's summary. */
enum { MOST_DETAILED_FAILURES = 25 };

/* A numeric entity stays text wherever it stands, even in a table or a link. */
static const char *entity_for(char character) {
    static char entity[8];
    if (!strchr("\\`*_[]<>&|#!~$@:", character) || character == '\0') return NULL;

    snprintf(entity, sizeof entity, "&#%d;", character);
    return entity;
}

static void print_first_line(FILE *out, const char *text) {
    sec_print_escaped(out, text, strcspn(text, "\n"), (sec_escape_rules){.replacement = entity_for});
}

/* Nothing inside an indented block is markup. */
static void print_block(FILE *out, const char *label, const char *text) {
    if (*text) sec_print_lines(out, "    ", label, text);
}

static void print_failure(FILE *out, const json_t *entry) {
    fputs("\n### ", out);
    print_first_line(out, sec_text_of(entry, "name"));
    fprintf(out, " (%s)\n\n", *sec_standing_of(entry) ? sec_standing_of(entry) : sec_text_of(entry, "verdict"));

    print_block(out, "", sec_text_of(entry, "message"));
    print_block(out, "", sec_text_of(entry, "since"));
    print_block(out, "replay: ", sec_text_of(entry, "replay"));
    print_block(out, "bisect: ", sec_text_of(entry, "bisect"));
}

static void print_failures(FILE *out, const json_t *entries) {
    int printed = 0;
    for (sec_urgency urgency = SEC_NEW_FAILURE; urgency < SEC_KNOWN_FAILURE; urgency++) {
        for (size_t k = 0; k < json_array_size(entries) && printed < MOST_DETAILED_FAILURES; k++) {
            if (sec_urgency_of(json_array_get(entries, k)) != urgency) continue;

            print_failure(out, json_array_get(entries, k));
            printed++;
        }
    }
}

static void print_table(FILE *out, const json_t *entries) {
    if (json_array_size(entries) > 0) fputs("\n| Entry | Result | Change | Seconds |\n|---|---|---|--:|\n", out);

    for (size_t k = 0; k < json_array_size(entries); k++) {
        const json_t *entry = json_array_get(entries, k);
        const bool is_known = sec_urgency_of(entry) == SEC_KNOWN_FAILURE;
        fputs("| ", out);
        print_first_line(out, sec_text_of(entry, "name"));
        fprintf(out, " | %s | %s | %.1f |\n", is_known ? "known failure" : sec_text_of(entry, "verdict"),
                is_known ? "" : sec_standing_of(entry), json_number_value(json_object_get(entry, "seconds")));
    }
}

void sec_markdown_finish(const sec_printer *printer) {
    FILE *out = printer->out;
    json_t *run = sec_report_as_json(printer->report);
    fprintf(out, "## Secant nightly: %s\n", run ? sec_text_of(run, "verdict") : "error");

    static const char *const keys[] = {"message", "summary", "label", "commit"};
    for (int k = 0; k < SEC_COUNT(keys); k++) {
        if (!*sec_text_of(run, keys[k])) continue;

        fprintf(out, "\n%s", k < 2 ? "" : "Of ");
        print_first_line(out, sec_text_of(run, keys[k]));
        fputc('\n', out);
    }

    print_failures(out, json_object_get(run, "results"));
    print_table(out, json_object_get(run, "results"));
    json_decref(run);
}
