/* Lists an HDF5 file. Each group is entered once, so that cycles end; a second name for it is listed as a link. */
#include "core/text.h"
#include "store/h5.h"

#include <search.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct {
    unsigned long file;
    haddr_t address;
    const char *name;
} object;

typedef struct {
    sec_file *file;
    const char *path;
    int depth, status;
} place;

static int by_address(const void *first, const void *second) {
    const object *a = first, *b = second;
    if (a->file != b->file) return a->file > b->file ? 1 : -1;
    return (a->address > b->address) - (a->address < b->address);
}

const char *sec_h5_name_at(const sec_file *file, haddr_t address) {
    sec_h5 *h5 = file->state;
    object key = {.address = address};
    H5O_info_t root;
    if (H5Oget_info2(h5->file, &root, H5O_INFO_BASIC) < 0) return NULL;
    key.file = root.fileno;
    object *const *found = tfind(&key, &h5->seen, by_address);
    return found ? (*found)->name : NULL;
}

/* Gives the first name that the object was met under. */
static int remember(sec_file *file, const H5O_info_t *info, const char *name, const char **first) {
    object *key = SEC_NEW(&file->pool, object, 1);
    if (key) *key = (object){info->fileno, info->addr, sec_pool_print(&file->pool, "%s", name)};
    object *const *found = key && key->name ? tsearch(key, &((sec_h5 *)file->state)->seen, by_address) : NULL;
    if (!found) return SEC_FAIL("out of memory");
    *first = (*found)->name;
    return 0;
}

static void blame(sec_file *file, sec_entry *entry) {
    sec_h5_fail();
    entry->problem = sec_pool_print(&file->pool, "%s", sec_message());
}

/* Keras 3 stores a type that HDF5 lacks as opaque bytes, and names it in an attribute. */
static void name_opaque(sec_file *file, hid_t dataset, hid_t type, sec_entry *entry) {
    char *tag = H5Tget_tag(type);
    secant_dtype dtype = file->options.opaque ? sec_dtype_named(file->options.opaque) : 0;
    const char *name = NULL;
    const hid_t attribute = H5Aexists(dataset, "dtype") > 0 ? H5Aopen(dataset, "dtype", H5P_DEFAULT) : -1;
    if (attribute >= 0 && !sec_h5_note(file, attribute, &file->pool, &name) && sec_dtype_named(name))
        dtype = sec_dtype_named(name);
    if (sec_dtype(dtype)->size == entry->item) entry->dtype = dtype;
    entry->is_undecoded = !entry->dtype && entry->item <= 8 && !(entry->item & (entry->item - 1)) && !(tag && *tag);
    H5free_memory(tag);
    sec_h5_release(attribute);
}

static void name_members(sec_file *file, hid_t type, sec_entry *entry) {
    char text[1024] = "";
    for (int64_t code = 0; code < 256; code++) {
        int64_t value[2] = {code, 0};
        char name[64];
        const hid_t base = H5Tget_super(type);
        if (H5Tconvert(H5T_NATIVE_INT64, base, 1, value, NULL, H5P_DEFAULT) >= 0 &&
            H5Tenum_nameof(type, value, name, sizeof name) >= 0)
            SEC_APPEND(text, "%s%s=%d", *text ? ", " : "", name, (int)code);
        sec_h5_release(base);
    }
    entry->layout = sec_pool_print(&file->pool, "%s", text);
}

/* The library reads data that is absent from another file as zeros, and says nothing. */
static void check_source(sec_file *file, const char *name, double needed, sec_entry *entry) {
    const char *slash = strrchr(file->path, '/');
    char path[4096];
    struct stat about;
    SEC_PRINT(path, "%.*s%s", slash && *name != '/' ? (int)(slash + 1 - file->path) : 0, file->path, name);
    if (strcmp(name, ".") == 0 || strchr(name, '%')) return;
    if (stat(path, &about))
        entry->problem = sec_pool_print(&file->pool, "it lies in %s, which is missing", name);
    else if ((double)about.st_size < needed)
        entry->problem =
            sec_pool_print(&file->pool, "it lies in %s, which is truncated: it has %lld bytes, and should have %.0f",
                           name, (long long)about.st_size, needed);
}

static void check_sources(sec_file *file, hid_t creation, size_t virtual, sec_entry *entry) {
    char name[1024] = "";
    double left = (double)entry->item;
    for (int axis = 0; axis < entry->rank; axis++) left *= (double)entry->shape[axis];
    for (size_t k = 0; k < virtual && H5Pget_virtual_filename(creation, k, name, sizeof name - 1) >= 0; k++)
        check_source(file, name, 0, entry);
    for (int k = 0; !virtual && k < H5Pget_external_count(creation) && left > 0; k++) {
        off_t offset = 0;
        hsize_t size = 0;
        H5Pget_external(creation, (unsigned)k, sizeof name - 1, name, &offset, &size);
        check_source(file, name, (double)offset + SEC_MIN((double)size, left), entry);
        left -= (double)size;
    }
}

static void describe_storage(sec_file *file, hid_t dataset, hid_t creation, sec_entry *entry) {
    char name[1024] = "";
    const H5D_layout_t layout = H5Pget_layout(creation);
    size_t sources = 0;
    if (layout == H5D_VIRTUAL && H5Pget_virtual_count(creation, &sources) >= 0 && sources)
        H5Pget_virtual_filename(creation, 0, name, sizeof name - 1);
    else if (H5Pget_external_count(creation) > 0)
        H5Pget_external(creation, 0, sizeof name - 1, name, NULL, NULL);
    else if (layout != H5D_COMPACT)
        entry->is_unwritten = H5Dget_storage_size(dataset) == 0;
    if (*name) entry->target = sec_pool_print(&file->pool, "%s", strcmp(name, ".") ? name : "other datasets");
    entry->is_external = *name && !file->options.follow;
    if (*name && file->options.follow) check_sources(file, creation, sources, entry);
    for (int k = 0; k < H5Pget_nfilters(creation); k++) {
        unsigned flags;
        const H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)k, &flags, NULL, NULL, sizeof name, name, NULL);
        if (!entry->is_unwritten && H5Zfilter_avail(filter) <= 0)
            entry->problem = sec_pool_print(&file->pool, "it needs the HDF5 filter %d (%s), which is not installed",
                                            filter, *name ? name : "unnamed");
    }
}

/* Chunks may be compressed or left out, so a chunked dataset is refused only when it is vast and nearly all absent. */
static void check_claim(sec_file *file, hid_t dataset, hid_t creation, sec_entry *entry) {
    double bytes = (double)entry->item;
    for (int axis = 0; axis < entry->rank; axis++) bytes *= (double)(uint64_t)entry->shape[axis];
    if (entry->is_unwritten || entry->target || !entry->dtype) return;
    const double held = (double)H5Dget_storage_size(dataset);
    if (H5Pget_layout(creation) == H5D_CHUNKED ? bytes > 0x1p36 && bytes > 4096 * held : bytes > held)
        entry->problem =
            sec_pool_print(&file->pool, "its shape claims %.0f bytes, and the file holds %.0f", bytes, held);
}

static int add_dataset(sec_file *file, hid_t dataset, sec_entry entry) {
    hsize_t sizes[H5S_MAX_RANK];
    int64_t shape[H5S_MAX_RANK] = {0};
    const hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset), creation = H5Dget_create_plist(dataset);
    entry.rank = type < 0 || space < 0 || creation < 0 ? -1 : H5Sget_simple_extent_dims(space, sizes, NULL);
    entry.shape = shape;
    if (entry.rank < 0) {
        entry.rank = 0;
        blame(file, &entry);
    } else {
        bool is_empty = H5Sget_simple_extent_type(space) == H5S_NULL;
        for (int axis = 0; axis < entry.rank; axis++) is_empty |= !(shape[axis] = (int64_t)sizes[axis]);
        if (is_empty && !entry.rank) entry.rank = 1;
        sec_h5_release(sec_h5_classify(type, &entry));
        entry.item = (int64_t)H5Tget_size(type);
        entry.part = entry.rank;
        const int inner = entry.dtype && H5Tget_class(type) == H5T_ARRAY ? H5Tget_array_dims2(type, sizes) : 0;
        if (entry.rank + inner > SEC_MAX_FILE_RANK) entry.problem = "it has more than 32 axes";
        for (int axis = 0; axis < inner && !entry.problem; axis++)
            shape[entry.rank++] = (int64_t)sizes[axis], entry.item /= (int64_t)SEC_MAX(sizes[axis], 1);
        entry.holds_floats = !entry.dtype && H5Tdetect_class(type, H5T_FLOAT) > 0;
        if (H5Tget_class(type) == H5T_ENUM && entry.dtype != SEC_BOOL && entry.item <= 8)
            name_members(file, type, &entry);
        if (H5Tget_class(type) == H5T_OPAQUE) name_opaque(file, dataset, type, &entry);
        describe_storage(file, dataset, creation, &entry);
        check_claim(file, dataset, creation, &entry);
        entry.is_unwritten &= !is_empty;
    }
    sec_h5_release(creation);
    sec_h5_release(space);
    sec_h5_release(type);
    return sec_file_add(file, entry);
}

static herr_t visit(hid_t group, const char *name, const H5L_info_t *link, void *context);

static int enter_group(sec_file *file, hid_t group, const char *path, int depth) {
    place inside = {file, path, depth + 1, 0};
    if (depth > SEC_MAX_NESTING) return SEC_FAIL("its groups are nested more than %d deep", SEC_MAX_NESTING);
    if (H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, visit, &inside) >= 0) return inside.status;
    return sec_h5_fail(), SEC_DAMAGED;
}

static int add_object(const place *at, hid_t group, const char *name, sec_entry entry) {
    sec_file *file = at->file;
    H5O_info_t info;
    const char *first = NULL;
    const hid_t id = H5Oopen(group, name, ((sec_h5 *)file->state)->links);
    if (id < 0 || H5Oget_info2(id, &info, H5O_INFO_BASIC | H5O_INFO_NUM_ATTRS) < 0) {
        blame(file, &entry);
        sec_h5_release(id);
        return sec_file_add(file, entry);
    }
    int status = remember(file, &info, entry.name, &first);
    entry.has_attributes = info.num_attrs > 0;
    if (!status && info.type == H5O_TYPE_DATASET) {
        status = add_dataset(file, id, entry);
    } else if (!status && strcmp(first, entry.name) != 0) {
        status = sec_file_add(file, (sec_entry){.name = entry.name,
                                                .kind = SEC_LINK,
                                                .type = "link",
                                                .target = sec_pool_print(&file->pool, "/%s", first)});
    } else if (!status) {
        entry.kind = SEC_GROUP;
        if (info.type == H5O_TYPE_GROUP) status = enter_group(file, id, entry.name, at->depth);
        if (status == SEC_DAMAGED) entry.problem = sec_pool_print(&file->pool, "%s", sec_message());
        if (!status || status == SEC_DAMAGED) status = sec_file_add(file, entry);
    }
    /* A file that is reached through links gets a new number each time, unless it is kept open. */
    if (!entry.target || info.type != H5O_TYPE_GROUP) sec_h5_release(id);
    return status;
}

static bool is_dataset(const place *at, hid_t group, const char *name) {
    H5O_info_t info;
    return H5Oget_info_by_name2(group, name, &info, H5O_INFO_BASIC, ((sec_h5 *)at->file->state)->links) >= 0 &&
           info.type == H5O_TYPE_DATASET;
}

/* A soft link to a dataset is that dataset. One to a group, which is listed under its own name, stays a link. */
static int add_link(const place *at, hid_t group, const char *name, const H5L_info_t *link, sec_entry entry) {
    sec_file *file = at->file;
    char *value = SEC_NEW(&file->pool, char, (int64_t)link->u.val_size + 1);
    const char *other = NULL, *inside = NULL;
    if (!value) return SEC_FAILED;
    entry.target = value;
    if (H5Lget_val(group, name, value, link->u.val_size, H5P_DEFAULT) < 0)
        blame(file, &entry);
    else if (link->type == H5L_TYPE_SOFT && is_dataset(at, group, name))
        return add_object(at, group, name, (sec_entry){.name = entry.name, .type = entry.type});
    else if (link->type == H5L_TYPE_EXTERNAL &&
             H5Lunpack_elink_val(value, link->u.val_size, NULL, &other, &inside) >= 0)
        entry.target = sec_pool_print(&file->pool, "%s:%s", other, inside);
    if (other && file->options.follow) return add_object(at, group, name, entry);
    entry.kind = SEC_LINK;
    entry.type = "link";
    entry.is_external = other != NULL;
    entry.is_dangling = !other && H5Oexists_by_name(group, name, ((sec_h5 *)file->state)->links) <= 0;
    return sec_file_add(file, entry);
}

static herr_t visit(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    place *at = context;
    sec_pool pool = {0};
    sec_entry entry = {.name = sec_pool_print(&pool, "%s%s%s", at->path, *at->path ? "/" : "", name),
                       .type = "unknown"};
    sec_file_pulse++;
    at->status = !entry.name                   ? SEC_FAILED
                 : link->type == H5L_TYPE_HARD ? add_object(at, group, name, entry)
                                               : add_link(at, group, name, link, entry);
    sec_pool_free(&pool);
    return at->status != 0;
}

int sec_h5_list(sec_file *file) {
    const sec_h5 *h5 = file->state;
    H5O_info_t info;
    const char *first;
    if (H5Oget_info2(h5->file, &info, H5O_INFO_BASIC) < 0) return sec_h5_fail();
    SEC_TRY(remember(file, &info, "", &first));
    return enter_group(file, h5->file, "", 0);
}
