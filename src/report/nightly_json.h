/* What the HTML page and the Markdown summary of a nightly run share. Both are drawn from the run's JSON. */
#ifndef SEC_REPORT_NIGHTLY_JSON_H
#define SEC_REPORT_NIGHTLY_JSON_H

#include "core/result.h"

#include <jansson.h>

/* Prints a report as JSON and parses that. Returns NULL if memory runs out. */
json_t *sec_report_as_json(sec_report *report);

/* Returns the string under a key, or "" if there is none. */
const char *sec_text_of(const json_t *object, const char *key);

/* In the order in which a reader wants to see them. */
typedef enum { SEC_NEW_FAILURE, SEC_OLD_FAILURE, SEC_KNOWN_FAILURE, SEC_NO_FAILURE } sec_urgency;

sec_urgency sec_urgency_of(const json_t *entry);

/* Returns the words for an entry's verdict and for how that has changed, such as "fail, new". */
const char *sec_standing_of(const json_t *entry);

#endif
