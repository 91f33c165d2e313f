#include "run/diff/tied.h"

#include "store/folder/names.h"

#include <string.h>

/* The layers of a new model may be equal too, so equal values count only for modules with such names. */
static const char *const tied_modules[] = {
    "lm_head",        "head",     "output",       "decoder",   "proj_out",   "vocab_projector",
    "embed_out",      "embed_in", "embed_tokens", "embedding", "embeddings", "word_embeddings",
    "tok_embeddings", "tok_emb",  "token_embd",   "wte",       "shared",     NULL,
};

/* Those are matrices. Only BERT and its relatives also tie a bias. */
static bool has_tied_name(const sec_diff_pair *pair) {
    const char *name = pair->name;
    if (sec_pair_present_side(pair)->entry->rank != 2)
        return sec_holds_any(name, SEC_WORDS("cls.predictions.", "lm_head."));

    const char *module_end = strrchr(name, '.');
    if (!module_end) return false;

    const char *module = module_end;
    while (module > name && module[-1] != '.' && module[-1] != '/') module--;
    return sec_is_among(tied_modules, module, (size_t)(module_end - module));
}

static bool are_alike(const sec_entry *a, const sec_entry *b) {
    if (!a->dtype || a->dtype != b->dtype || a->rank != b->rank || a->count != b->count || a->count == 0) return false;
    if (a->problem || b->problem) return false;
    return a->rank == 0 || memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

static bool share_storage(const sec_entry *a, const sec_entry *b) {
    return a->origin && a->origin == b->origin && a->offset == b->offset;
}

typedef struct {
    size_t element_size;
    bool differ;
} equality;

static bool compare_bytes(void *context, const sec_tiles *tiles, const void *a, const void *b) {
    equality *test = context;
    test->differ = memcmp(a, b, (size_t)tiles->box.count * test->element_size) != 0;
    return !test->differ;
}

static bool have_equal_values(const sec_diff_side *a, const sec_diff_side *b) {
    equality test = {.element_size = sec_element_size(a->entry)};
    const sec_diff_pair pair = {.a = *a, .b = *b};
    return sec_pair_for_each_tile(&pair, compare_bytes, &test, 0) == 0 && !test.differ;
}

const sec_diff_pair *sec_find_tied_pair(const sec_diff_pair_list *list, const sec_diff_pair *lone) {
    const sec_diff_side *own = sec_pair_present_side(lone);
    const bool is_named_as_tied = has_tied_name(lone);
    if (!is_named_as_tied && !own->entry->origin) return NULL;

    for (const sec_diff_pair *pair = list->pairs; pair < list->pairs + list->count; pair++) {
        if (!sec_pair_is_complete(pair)) continue;

        const sec_diff_side *twin = lone->a.entry ? &pair->a : &pair->b;
        const bool may_be_tied = share_storage(own->entry, twin->entry) || (is_named_as_tied && has_tied_name(pair));
        if (may_be_tied && are_alike(own->entry, twin->entry) && have_equal_values(own, twin)) return pair;
    }
    return NULL;
}
