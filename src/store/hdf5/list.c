/* Walks the groups of an HDF5 file. Each group is entered once, so that cycles end; a second name for it is listed as a
 * link. */
#include "store/hdf5/list.h"

#include "store/hdf5/dataset.h"
#include "store/hdf5/state.h"
#include "store/watchdog.h"

#include <string.h>

/* A group whose links are being visited. */
typedef struct {
    sec_file *file;
    const char *path;
    int depth;  /* 0 for the root */
    int status; /* of the last visit */
} group_walk;

/* A link in such a group. */
typedef struct {
    sec_file *file;
    hid_t group;
    const char *name; /* within the group */
    int depth;        /* of what it leads to */
} group_link;

static herr_t visit_link(hid_t group, const char *name, const H5L_info_t *info, void *context);

static hid_t object_access(const sec_file *file) {
    const sec_h5_state *state = file->format_state;
    return state->access;
}

/* Adds the members of a group. Returns SEC_DAMAGED if the library cannot go through its links, which concerns only this
 * group; any other failure ends the listing. */
static int add_members(sec_file *file, hid_t group, const char *path, int depth) {
    if (depth > SEC_H5_MAX_NESTING) return SEC_FAIL("its groups are nested more than %d deep", SEC_H5_MAX_NESTING);

    group_walk walk = {.file = file, .path = path, .depth = depth};
    if (H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, visit_link, &walk) < 0) {
        sec_h5_fail();
        return SEC_DAMAGED;
    }
    return walk.status;
}

static int add_group(sec_file *file, hid_t group, int depth, sec_entry entry) {
    const int status = add_members(file, group, entry.name, depth);
    if (status != 0 && status != SEC_DAMAGED) return status;

    if (status == SEC_DAMAGED) entry.problem = sec_pool_print(&file->pool, "%s", sec_message());
    return sec_file_add(file, entry);
}

static int add_second_name(sec_file *file, const char *name, const char *first_name) {
    const sec_entry link = {
        .name = name,
        .kind = SEC_LINK,
        .type = "link",
        .target = sec_pool_print(&file->pool, "/%s", first_name),
    };
    return sec_file_add(file, link);
}

static int add_open_object(const group_link *link, hid_t object, const H5O_info_t *info, sec_entry entry) {
    sec_file *file = link->file;
    const char *first_name;
    SEC_TRY(sec_h5_name_object(file, info, entry.name, &first_name));

    entry.has_attributes = info->num_attrs > 0;
    if (info->type == H5O_TYPE_DATASET) return sec_h5_add_dataset(file, object, entry);
    if (strcmp(first_name, entry.name) != 0) return add_second_name(file, entry.name, first_name);

    /* A named datatype is listed as a group with no members. */
    entry.kind = SEC_GROUP;
    return info->type == H5O_TYPE_GROUP ? add_group(file, object, link->depth, entry) : sec_file_add(file, entry);
}

/* Adds the object that a link leads to. The entry has a `target` if the link is an external one. */
static int add_object(const group_link *link, sec_entry entry) {
    H5O_info_t info;
    const hid_t object = H5Oopen(link->group, link->name, object_access(link->file));
    if (object < 0 || H5Oget_info2(object, &info, H5O_INFO_BASIC | H5O_INFO_NUM_ATTRS) < 0) {
        sec_h5_record_failure(link->file, &entry);
        sec_h5_release(object);
        return sec_file_add(link->file, entry);
    }

    const int status = add_open_object(link, object, &info, entry);

    /* A group in another file is kept open. Otherwise that file would get a new number each time that a link reaches
     * it, and a cycle through it would not be seen. */
    const bool is_external_group = entry.target && info.type == H5O_TYPE_GROUP;
    if (!is_external_group) sec_h5_release(object);
    return status;
}

static bool leads_to_dataset(const group_link *link) {
    H5O_info_t info;
    if (H5Oget_info_by_name2(link->group, link->name, &info, H5O_INFO_BASIC, object_access(link->file)) < 0)
        return false;
    return info.type == H5O_TYPE_DATASET;
}

/* Adds a link as a link, and not as what it leads to. */
static int add_unfollowed_link(const group_link *link, sec_entry entry) {
    entry.kind = SEC_LINK;
    entry.type = "link";
    if (!entry.is_external)
        entry.is_dangling = H5Oexists_by_name(link->group, link->name, object_access(link->file)) <= 0;
    return sec_file_add(link->file, entry);
}

static int add_external_link(const group_link *link, const char *other_file, const char *path, sec_entry entry) {
    entry.target = sec_pool_print(&link->file->pool, "%s:%s", other_file, path);
    if (link->file->options.follow) return add_object(link, entry);

    entry.is_external = true;
    return add_unfollowed_link(link, entry);
}

/* Adds a soft, external or user-defined link. A soft link to a dataset is listed as that dataset. One to a group stays
 * a link, since the group is listed under its own name. */
static int add_symbolic_link(const group_link *link, const H5L_info_t *info, sec_entry entry) {
    const size_t size = info->u.val_size;
    char *value = SEC_NEW(&link->file->pool, char, (int64_t)size + 1);
    if (!value) return SEC_FAILED;

    const char *other_file = NULL;
    const char *path = NULL;
    if (H5Lget_val(link->group, link->name, value, size, H5P_DEFAULT) < 0)
        sec_h5_record_failure(link->file, &entry);
    else if (info->type == H5L_TYPE_SOFT && leads_to_dataset(link))
        return add_object(link, entry);
    else if (info->type == H5L_TYPE_EXTERNAL && H5Lunpack_elink_val(value, size, NULL, &other_file, &path) >= 0)
        return add_external_link(link, other_file, path, entry);

    entry.target = value;
    return add_unfollowed_link(link, entry);
}

static int add_link(const group_link *link, const H5L_info_t *info, const char *group_path, sec_pool *scratch) {
    const char *path = sec_pool_print(scratch, "%s%s%s", group_path, group_path[0] ? "/" : "", link->name);
    if (!path) return SEC_FAILED;

    const sec_entry entry = {.name = path, .type = "unknown"};
    return info->type == H5L_TYPE_HARD ? add_object(link, entry) : add_symbolic_link(link, info, entry);
}

static herr_t visit_link(hid_t group, const char *name, const H5L_info_t *info, void *context) {
    group_walk *walk = context;
    const group_link link = {.file = walk->file, .group = group, .name = name, .depth = walk->depth + 1};
    sec_file_progress++;

    sec_pool scratch = {0};
    walk->status = add_link(&link, info, walk->path, &scratch);
    sec_pool_free(&scratch);
    return walk->status == 0 ? H5_ITER_CONT : H5_ITER_STOP;
}

int sec_h5_list(sec_file *file) {
    const sec_h5_state *state = file->format_state;
    H5O_info_t root;
    if (H5Oget_info2(state->file, &root, H5O_INFO_BASIC) < 0) return sec_h5_fail();

    const char *first_name;
    SEC_TRY(sec_h5_name_object(file, &root, "", &first_name));
    return add_members(file, state->file, "", 0);
}
