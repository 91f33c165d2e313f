/* Compares attributes by their values as text. */
#include "run/diff/attributes.h"

#include "run/common/name_glob.h"
#include "store/checksums.h"
#include "store/folder/names.h"
#include "store/gguf/reader.h"
#include "store/safetensors/sharded.h"
#include "store/safetensors/single.h"

#include <fnmatch.h>
#include <string.h>

/* A message quotes this many bytes of each value. If it cannot start at the beginning, it starts this far before the
 * first difference. */
enum { EXCERPT_LENGTH = 100, EXCERPT_CONTEXT = 30 };

/* In the order of their names. */
typedef struct {
    sec_stored_attribute *attributes;
    int64_t count;
} attribute_list;

/* An attribute of a pair, and its value on each side. */
typedef struct {
    const char *name;
    const char *a_value; /* NULL if only B has it */
    const char *b_value; /* NULL if only A has it */
} attribute_pair;

/* Checksums follow from the values, and `run` tells how a checkpoint was made, not what it holds. */
static bool is_bookkeeping(const char *name, const char *full_name) {
    const bool is_checksum =
        strcmp(name, SEC_CHECKSUM_ATTRIBUTE) == 0 || strcmp(full_name, "@" SEC_ROOT_HASH_ATTRIBUTE) == 0;
    return is_checksum || strcmp(full_name, "@run") == 0;
}

/* These say how a model was cut into files, or in which types, which its tensors show. safetensors' save_model also
 * notes under the name of each tied tensor that it left that out. */
static bool tells_of_storage(const sec_diff_pair *owner, const attribute_pair *attribute) {
    static const char *const names[] = {
        "total_size",        "total_parameters", "format",      "general.file_type",   "general.quantization_version",
        "general.alignment", "split.no",         "split.count", "split.tensors.count", NULL};
    const sec_file *file = attribute->a_value ? owner->a.file : owner->b.file;
    const bool is_models = file->dialect == &sec_safetensors_format || file->dialect == &sec_sharded_format ||
                           file->dialect == &sec_gguf_format;
    if (*owner->name || !is_models) return false;

    const sec_entry *tied_to = sec_file_find(file, attribute->a_value ? attribute->a_value : attribute->b_value);
    const bool notes_tie = tied_to && tied_to->kind == SEC_TENSOR && strchr(attribute->name, '.') &&
                           !(attribute->a_value && attribute->b_value);
    return notes_tie || sec_is_among(names, attribute->name, strlen(attribute->name));
}

static bool is_ignored(const sec_attribute_diff *diff, const char *name, const char *full_name) {
    for (int i = 0; i < diff->ignored->count; i++) {
        const char *glob = diff->ignored->item[i];
        if (fnmatch(glob, name, 0) == 0 || sec_glob_matches(glob, full_name)) return true;
    }
    return diff->has_secant_file && is_bookkeeping(name, full_name);
}

/* Whether there is a glob such as "*", which matches even an empty name. */
static bool are_all_ignored(const sec_attribute_diff *diff) {
    return is_ignored(diff, "", "");
}

/* Quotes two values that differ, from a point that brings their first difference into view. */
static void put_excerpts(sec_result *result, const char *a_value, const char *b_value) {
    size_t common_length = 0;
    while (a_value[common_length] == b_value[common_length]) common_length++;

    const size_t start = common_length > EXCERPT_LENGTH - EXCERPT_CONTEXT ? common_length - EXCERPT_CONTEXT : 0;
    const char *ellipsis = start > 0 ? "..." : "";
    sec_put_text(result, "message", "the attribute differs: %s%.*s against %s%.*s", ellipsis, EXCERPT_LENGTH,
                 a_value + start, ellipsis, EXCERPT_LENGTH, b_value + start);
}

static int compare_attribute(sec_attribute_diff *diff, const sec_diff_pair *owner, const attribute_pair *attribute,
                             sec_pool *pool) {
    const bool is_in_both = attribute->a_value && attribute->b_value;
    if (is_in_both && strcmp(attribute->a_value, attribute->b_value) == 0) return 0;

    const char *full_name = sec_pool_print(pool, "%s@%s", owner->name, attribute->name);
    if (!full_name) return SEC_FAILED;
    if (is_ignored(diff, attribute->name, full_name) || tells_of_storage(owner, attribute)) return 0;

    sec_result *result = sec_result_begin(diff->report, full_name);
    sec_put_text(result, "diagnosis", "attribute");
    if (is_in_both) {
        put_excerpts(result, attribute->a_value, attribute->b_value);
    } else {
        const sec_file *file = attribute->a_value ? owner->a.file : owner->b.file;
        sec_put_text(result, "message", "the attribute is only in %s", file->path);
    }

    diff->difference_count++;
    const sec_ranked_result ranked = {.result = result, .verdict = SEC_FINDING, .kind = SEC_DIFFERENCE_IN_ATTRIBUTE};
    return sec_ranking_add(diff->ranking, ranked);
}

/* Takes the first attribute off a list, and returns it. */
static const sec_stored_attribute *take_first(attribute_list *list) {
    const sec_stored_attribute *first = list->attributes;
    list->attributes++;
    list->count--;
    return first;
}

/* Returns which list's first attribute has the earlier name, in the manner of strcmp. An empty list comes last. */
static int order_of_first_names(const attribute_list *a, const attribute_list *b) {
    if (a->count == 0) return 1;
    if (b->count == 0) return -1;
    return sec_name_order(a->attributes[0].name, b->attributes[0].name);
}

/* Takes the attribute with the earliest name off whichever lists have it. At least one list must not be empty. */
static attribute_pair take_next_pair(attribute_list *a, attribute_list *b) {
    const int order = order_of_first_names(a, b);
    attribute_pair next = {.name = order <= 0 ? a->attributes[0].name : b->attributes[0].name};
    if (order <= 0) next.a_value = take_first(a)->value;
    if (order >= 0) next.b_value = take_first(b)->value;
    return next;
}

static int read_attributes(const sec_diff_side *side, sec_pool *pool, attribute_list *list) {
    *list = (attribute_list){0};
    if (!side->entry) return 0;
    return sec_file_attributes(side->file, side->entry, pool, &list->attributes, &list->count);
}

static int compare_attribute_lists(sec_attribute_diff *diff, const sec_diff_pair *pair, sec_pool *pool) {
    attribute_list a;
    attribute_list b;
    if (read_attributes(&pair->a, pool, &a) || read_attributes(&pair->b, pool, &b)) {
        if (!are_all_ignored(diff)) sec_report_error(diff->report, sec_message());
        return 0;
    }

    while (a.count > 0 || b.count > 0) {
        const attribute_pair attribute = take_next_pair(&a, &b);
        SEC_TRY(compare_attribute(diff, pair, &attribute, pool));
    }
    return 0;
}

int sec_diff_attributes(sec_attribute_diff *diff, const sec_diff_pair *pair) {
    if (pair->a.file->dialect != pair->b.file->dialect) return 0;

    sec_pool pool = {0};
    const int status = compare_attribute_lists(diff, pair, &pool);
    sec_pool_free(&pool);
    return status;
}
