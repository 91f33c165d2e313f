/* Maps the addresses of HDF5 objects to names, to find cycles of groups and to show references. */
#include "store/hdf5/state.h"

#include <search.h>

typedef struct {
    unsigned long file_number; /* the library's; an object behind an external link lies in another file */
    haddr_t address;
    const char *name;
} named_object;

static int compare_locations(const void *left, const void *right) {
    const named_object *a = left;
    const named_object *b = right;
    if (a->file_number != b->file_number) return a->file_number > b->file_number ? 1 : -1;
    return (a->address > b->address) - (a->address < b->address);
}

int sec_h5_name_object(sec_file *file, const H5O_info_t *object, const char *name, const char **first_name) {
    named_object *named = SEC_NEW(&file->pool, named_object, 1);
    const char *kept_name = sec_pool_print(&file->pool, "%s", name);
    if (!named || !kept_name) return SEC_FAIL("out of memory");
    *named = (named_object){.file_number = object->fileno, .address = object->addr, .name = kept_name};

    sec_h5_state *state = file->format_state;
    named_object *const *in_tree = (named_object *const *)tsearch(named, &state->object_names, compare_locations);
    if (!in_tree) return SEC_FAIL("out of memory");

    *first_name = (*in_tree)->name;
    return 0;
}

const char *sec_h5_name_at(const sec_file *file, haddr_t address) {
    const sec_h5_state *state = file->format_state;
    H5O_info_t root;
    if (H5Oget_info2(state->file, &root, H5O_INFO_BASIC) < 0) return NULL;

    const named_object wanted = {.file_number = root.fileno, .address = address};
    named_object *const *found = (named_object *const *)tfind(&wanted, &state->object_names, compare_locations);
    return found ? (*found)->name : NULL;
}

/* The objects in the tree belong to the file's pool. */
static void leave_to_pool(void *object) {
    (void)object;
}

void sec_h5_state_release(sec_h5_state *state) {
    sec_h5_release(state->file);
    sec_h5_release(state->access);
    tdestroy(state->object_names, leave_to_pool);
}
