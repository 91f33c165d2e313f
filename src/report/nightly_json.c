#include "report/nightly_json.h"

#include "report/json.h"

#include <stdlib.h>
#include <string.h>

json_t *sec_report_as_json(sec_report *report) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) return NULL;

    sec_json_finish(&(sec_printer){.report = report, .out = stream, .format = SEC_AS_JSON});
    const bool is_complete = fclose(stream) == 0 && text;

    json_t *json = is_complete ? json_loadb(text, size, JSON_ALLOW_NUL, NULL) : NULL;
    free(text);
    return json;
}

const char *sec_text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

sec_urgency sec_urgency_of(const json_t *entry) {
    if (!*sec_text_of(entry, "diagnosis")) return SEC_NO_FAILURE;
    if (*sec_text_of(entry, "new_check")) return SEC_NEW_FAILURE;
    if (*sec_text_of(entry, "known")) return SEC_KNOWN_FAILURE;
    return strcmp(sec_text_of(entry, "change"), "still") == 0 ? SEC_OLD_FAILURE : SEC_NEW_FAILURE;
}

const char *sec_standing_of(const json_t *entry) {
    if (sec_urgency_of(entry) == SEC_KNOWN_FAILURE) return "known failure";
    if (*sec_text_of(entry, "new_check")) return "a further check fails";

    const char *change = sec_text_of(entry, "change");
    if (strcmp(change, "still") == 0) return "still failing";
    return strcmp(change, "none") == 0 ? "" : change;
}
