/* Pairing the entries of two files by name. */
#ifndef SEC_RUN_DIFF_NAMES_H
#define SEC_RUN_DIFF_NAMES_H

#include "run/diff/pair.h"
#include "run/diff/settings.h"

/* What is compared. */
typedef struct {
    const sec_diff_settings *settings;
    const sec_words *globs; /* the entries to compare; all of them if there are no globs */
    sec_file *a;
    sec_file *b;
} sec_diff_selection;

/* Lists the selected tensors, links and unreadable groups in pairs, in the natural order of their names. Fails if a
 * glob matches none of them, or if renaming gives two entries of one file the same name. */
int sec_diff_pair_tensors(const sec_diff_selection *selection, sec_pool *pool, sec_diff_pair_list *list);

/* Lists the selected groups in pairs, for the sake of their attributes. Where groups come to share a name, as a
 * stripped prefix and the root do, the inner one stands for it. */
int sec_diff_pair_groups(const sec_diff_selection *selection, sec_pool *pool, sec_diff_pair_list *list);

#endif
