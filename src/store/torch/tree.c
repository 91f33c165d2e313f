#include "store/torch/tree.h"

#include "core/text.h"
#include "store/torch/arrays.h"
#include "store/torch/tensors.h"

#include <stdlib.h>
#include <string.h>

/* The limit that secant-limits(7) states, on all the entries and attributes, with their names and texts. */
enum { MOST_LISTED_BYTES = 1 << 28, BYTES_OF_ATTRIBUTE = 96, BYTES_OF_ENTRY = 2 * sizeof(sec_entry) + 96 };

static const char CLASS_ATTRIBUTE[] = "__class__";

typedef struct {
    sec_pickle_walk *walk;
    int64_t listed_bytes;
} lister;

/* A container that is being listed. */
typedef struct {
    const char *name;
    int depth;
    int depth_beside; /* of what is being listed beside a member, which may have more beside it */
    sec_attribute_list attributes;
} group;

static int count_listed(lister *job, size_t bytes) {
    job->listed_bytes += (int64_t)bytes;
    if (job->listed_bytes <= MOST_LISTED_BYTES) return 0;
    return SEC_FAIL("its pickle is too large: its names and plain values take over %d MiB", MOST_LISTED_BYTES >> 20);
}

static int add_attribute(lister *job, group *owner, const char *key, const char *text) {
    SEC_TRY(count_listed(job, BYTES_OF_ATTRIBUTE + strlen(key) + strlen(text)));
    return sec_attribute_list_add(&owner->attributes, key, text, &job->walk->file->pool);
}

static int list_member(lister *job, group *owner, const char *key, sec_py_value value);

static int list_under_key(lister *job, group *owner, sec_py_value key, sec_py_value value) {
    if (key.kind == SEC_PY_TEXT && key.string->text) return list_member(job, owner, key.string->text, value);

    sec_pool scratch = {0};
    const char *text;
    int status = sec_plain_text(job->walk, key, &scratch, &text);
    if (status == 0) status = list_member(job, owner, text, value);
    sec_pool_free(&scratch);
    return status;
}

static int list_items(lister *job, group *owner, sec_py_value container) {
    const int64_t count = sec_py_count(container);
    const bool are_pairs = count > 0 && container.items->are_pairs;

    for (int64_t k = 0; k < count; k += are_pairs ? 2 : 1) {
        const sec_py_value position = {.kind = SEC_PY_INT, .integer = k};
        const sec_py_value *item = &container.items->item[k];
        SEC_TRY(are_pairs ? list_under_key(job, owner, item[0], item[1]) : list_under_key(job, owner, position, *item));
    }
    return 0;
}

/* Lists a value under the key "KEY.SUFFIX". */
static int list_beside(lister *job, group *owner, const char *key, const char *suffix, sec_py_value value) {
    SEC_TRY(count_listed(job, strlen(key) + strlen(suffix)));
    const char *long_key = sec_pool_print(&job->walk->file->pool, "%s.%s", key, suffix);
    if (!long_key) return SEC_FAILED;

    owner->depth_beside++;
    int status = sec_pickle_visit(job->walk, owner->depth + owner->depth_beside);
    if (status == 0) status = list_member(job, owner, long_key, value);
    owner->depth_beside--;
    return status;
}

/* Python 2 gave an OrderedDict a list of its pairs, and a Counter is still given a dict. */
static int list_mapping(lister *job, group *owner, sec_py_value mapping) {
    const sec_py_value first = sec_py_argument(mapping, 0);
    if (first.kind == SEC_PY_DICT) SEC_TRY(list_items(job, owner, first));

    for (int64_t k = 0; first.kind == SEC_PY_LIST && k < sec_py_count(first); k++) {
        const sec_py_value pair = sec_py_item(first, k);
        SEC_TRY(list_under_key(job, owner, sec_py_item(pair, 0), sec_py_item(pair, 1)));
    }
    SEC_TRY(list_items(job, owner, mapping));

    /* Its attribute _metadata is only the versions of a module's layers. */
    const sec_py_value state = mapping.object->state;
    for (int64_t k = 0; state.kind == SEC_PY_DICT && k + 1 < sec_py_count(state); k += 2) {
        const char *attribute = sec_py_text(sec_py_item(state, k));
        if (strcmp(attribute, "_metadata") != 0)
            SEC_TRY(list_beside(job, owner, "__dict__", attribute, sec_py_item(state, k + 1)));
    }
    return 0;
}

static bool is_mapping(sec_py_value value) {
    return sec_py_is_call(value, "collections.OrderedDict") || sec_py_is_call(value, "collections.defaultdict") ||
           sec_py_is_call(value, "collections.Counter");
}

static int list_object(lister *job, group *owner, sec_py_value value) {
    const sec_py_object *object = value.object;
    SEC_TRY(add_attribute(job, owner, CLASS_ATTRIBUTE, sec_py_callee(value)));
    SEC_TRY(list_items(job, owner, value));

    /* A subclass of dict may keep its items as its attributes too. */
    const bool has_attributes = object->state.kind == SEC_PY_DICT && object->items.count == 0;
    if (has_attributes) SEC_TRY(list_items(job, owner, object->state));
    if (!has_attributes && object->state.kind != SEC_PY_NONE)
        SEC_TRY(list_member(job, owner, "__state__", object->state));

    const bool has_arguments = sec_py_count(object->arguments) > 0;
    if (has_arguments) SEC_TRY(list_member(job, owner, "__args__", object->arguments));
    return object->callee.kind == SEC_PY_OBJECT ? list_member(job, owner, "__callee__", object->callee) : 0;
}

static int list_contents(lister *job, group *owner, sec_py_value value) {
    if (is_mapping(value)) return list_mapping(job, owner, value);
    return value.kind == SEC_PY_OBJECT ? list_object(job, owner, value) : list_items(job, owner, value);
}

static int add_group(lister *job, group *own, sec_py_value value) {
    sec_file *file = job->walk->file;
    const bool is_object = value.kind == SEC_PY_OBJECT && !is_mapping(value);
    sec_entry entry = {.name = own->name, .kind = SEC_GROUP};
    if (is_object) entry.class_name = sec_pool_print(&file->pool, "%s", sec_py_callee(value));
    SEC_TRY(sec_attribute_list_keep(&own->attributes, &entry, &file->pool));

    if (own->depth == 0) {
        file->entry[0] = entry;
        return 0;
    }
    if (!is_object && entry.attributes == 0) return 0;

    SEC_TRY(count_listed(job, BYTES_OF_ENTRY + strlen(own->name)));
    return sec_file_add(file, entry);
}

static int list_container(lister *job, const char *name, sec_py_value value, int depth) {
    group own = {.name = name, .depth = depth};
    value.items->is_open = true;
    int status = list_contents(job, &own, value);
    value.items->is_open = false;

    if (status == 0) status = add_group(job, &own, value);
    free(own.attributes.item);
    return status;
}

static bool is_tensor(sec_py_value value) {
    return sec_is_torch_tensor(value) || sec_is_pickled_array(value);
}

/* A quantised tensor is read as its integers, and its scales stand beside it. */
static int list_tensor(lister *job, group *owner, const char *key, const char *name, sec_py_value value) {
    sec_file *file = job->walk->file;
    SEC_TRY(count_listed(job, BYTES_OF_ENTRY + strlen(name)));
    if (sec_is_pickled_array(value)) return sec_add_pickled_array(file, name, value);
    SEC_TRY(sec_add_torch_tensor(file, name, value));

    const sec_py_value quantiser = sec_torch_quantiser(value);
    if (quantiser.kind == SEC_PY_TUPLE) SEC_TRY(list_beside(job, owner, key, "__quantiser__", quantiser));

    /* Of the attributes that a tensor may have been given, only other tensors are listed. */
    const sec_py_value state = sec_torch_tensor_state(value);
    for (int64_t k = 0; state.kind == SEC_PY_DICT && k + 1 < sec_py_count(state) && !state.items->is_open; k += 2) {
        if (!is_tensor(sec_py_item(state, k + 1))) continue;

        state.items->is_open = true;
        const int status = list_beside(job, owner, key, sec_py_text(sec_py_item(state, k)), sec_py_item(state, k + 1));
        state.items->is_open = false;
        SEC_TRY(status);
    }
    return 0;
}

static int list_below(lister *job, group *owner, const char *key, sec_py_value value) {
    sec_pool scratch = {0};
    const char *name = sec_pool_print(&scratch, "%s%s%s", owner->name, owner->depth > 0 ? "/" : "", key);

    int status = name ? 0 : SEC_FAILED;
    if (status == 0 && is_tensor(value))
        status = list_tensor(job, owner, key, name, value);
    else if (status == 0)
        status = list_container(job, name, value, owner->depth + 1);

    sec_pool_free(&scratch);
    return status;
}

static int list_member(lister *job, group *owner, const char *key, sec_py_value value) {
    bool is_plain;
    SEC_TRY(sec_test_plain(job->walk, value, owner->depth + 1, &is_plain));
    if (!is_plain && value.items->is_open) return add_attribute(job, owner, key, "what holds it");
    if (!is_plain) return list_below(job, owner, key, value);

    sec_pool scratch = {0};
    const char *text;
    int status = sec_plain_text(job->walk, value, &scratch, &text);
    if (status == 0) status = add_attribute(job, owner, key, text);
    sec_pool_free(&scratch);
    return status;
}

int sec_list_pickle(sec_pickle_walk *walk, sec_py_value root) {
    lister job = {.walk = walk};
    bool is_plain;
    SEC_TRY(sec_test_plain(walk, root, 0, &is_plain));

    const bool is_lone = is_tensor(root) || (is_plain && root.kind != SEC_PY_DICT);
    if (!is_lone) return list_container(&job, "", root, 0);

    const sec_py_string key = {.text = is_plain ? SEC_LONE_VALUE : SEC_LONE_TENSOR};
    sec_py_value pair[] = {{.kind = SEC_PY_TEXT, .string = &key}, root};
    sec_py_items items = {.item = pair, .count = 2, .are_pairs = true};
    walk->file->is_nameless = !is_plain;
    return list_container(&job, "", (sec_py_value){.kind = SEC_PY_DICT, .items = &items}, 0);
}
