#include "store/parts.h"

#include "store/format.h"
#include "store/io.h"

#include <stdlib.h>
#include <unistd.h>

void sec_file_keep_part(sec_file *file, sec_file *part) {
    sec_file_release(part);
    part->next_part = file->first_part;
    file->first_part = part;
}

int sec_file_open_part(sec_file *file, const char *path, sec_opening opening, sec_file **part) {
    *part = SEC_NEW(&file->pool, sec_file, 1);
    if (!*part) return SEC_FAILED;

    **part = (sec_file){
        .path = path,
        .options = file->options,
        .descriptor = -1,
        .whole = file,
        .opening = opening,
        .open_and_list = file->open_and_list,
    };
    if (file->open_and_list(*part)) {
        sec_file_close(*part);
        return SEC_FAILED;
    }

    sec_file_keep_part(file, *part);
    return (*part)->note ? sec_file_note(file, "%s: %s", sec_file_name(path), (*part)->note) : 0;
}

int sec_file_adopt(sec_file *file, sec_file *part, const sec_entry *entry, const char *group) {
    sec_entry adopted = *entry;
    adopted.part = part;
    adopted.inner = entry;
    if (*group) adopted.name = sec_pool_print(&file->pool, "%s%s%s", group, *entry->name ? "/" : "", entry->name);
    if (!adopted.name) return SEC_FAILED;

    return sec_file_append(file, adopted);
}

int sec_file_adopt_all(sec_file *file, sec_file *part, const char *group) {
    for (int64_t k = *group ? 0 : 1; k < part->entries; k++)
        SEC_TRY(sec_file_adopt(file, part, &part->entry[k], group));
    return 0;
}

void sec_file_close(sec_file *file) {
    if (!file->path) return;

    for (sec_file *part = file->first_part; part;) {
        sec_file *next = part->next_part;
        sec_file_close(part);
        part = next;
    }

    if (file->format && file->format->close) file->format->close(file);
    if (file->descriptor >= 0) close(file->descriptor);
    free(file->entry);
    sec_pool_free(&file->pool);
    *file = (sec_file){0};
}
