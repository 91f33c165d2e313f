/* The settings of `secant diff`, and the tolerance that they give each tensor. */
#ifndef SEC_RUN_DIFF_SETTINGS_H
#define SEC_RUN_DIFF_SETTINGS_H

#include "core/option.h"
#include "store/file.h"
#include "verify/compare/distance.h"

typedef struct {
    sec_read_options read;

    /* Each rule is "X" for all tensors, or "GLOB=X". */
    sec_words rtol;
    sec_words atol;
    sec_words ulps;
    bool nan_equal;

    bool lists_all; /* in the text, however many differ */
    bool has_bars;

    /* Globs of what to leave out. */
    sec_words ignore;
    sec_words ignore_attributes;

    /* Changes to the names in both files: prefixes to take off, and then replacements of the form "FROM=TO". */
    sec_words strip;
    sec_words rename;
} sec_diff_settings;

/* Works out the tolerance of a tensor. Fails if any rule is malformed, whether or not it applies to this tensor. */
int sec_diff_tolerance(const sec_diff_settings *settings, const char *tensor_name, sec_tolerance *tolerance);

#endif
