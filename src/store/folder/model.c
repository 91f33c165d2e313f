#include "store/folder/model.h"

#include "core/text.h"
#include "store/folder/names.h"
#include "store/folder/survey.h"
#include "store/io.h"
#include "store/parts.h"
#include "store/torch/distributed.h"
#include "store/torch/reader.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* All its entries are those of its parts. */
static const sec_format composite_format = {0};

static int depth_of(const sec_file *file) {
    return file->whole ? depth_of(file->whole) + 1 : 0;
}

/* The root of the main part stands for that of the whole. */
static int adopt_as_main(sec_file *file, sec_file *part) {
    file->entry[0] = part->entry[0];
    file->entry[0].part = part;
    file->entry[0].inner = part->entry;

    file->dialect = part->dialect;
    file->keras_config = part->keras_config;
    file->is_nameless = part->is_nameless;
    return sec_file_adopt_all(file, part, "");
}

static const char *path_of_shard(sec_file *file, const sec_shard_number *shard, long number) {
    const char *name = sec_file_name(file->path);
    const int before = (int)(name - file->path) + shard->start;
    return sec_pool_print(&file->pool, "%.*s%0*ld%s", before, file->path, shard->digits, number,
                          name + shard->start + shard->digits);
}

int sec_open_numbered_shards(sec_file *file) {
    sec_shard_number shard = {0};
    sec_find_shard_number(sec_file_name(file->path), &shard);
    file->format = &composite_format;

    /* Some count from 0. The last of those may then have the count as its number, or one less. */
    const char *zeroth = path_of_shard(file, &shard, 0);
    const char *last = path_of_shard(file, &shard, shard.count);
    if (!zeroth || !last) return SEC_FAILED;
    const long first = access(zeroth, F_OK) == 0 ? 0 : 1;
    const long end = first == 0 && access(last, F_OK) != 0 ? shard.count : shard.count + 1;

    for (long number = first; number < end; number++) {
        const char *path = path_of_shard(file, &shard, number);
        sec_file *part;
        if (!path) return SEC_FAILED;
        if (sec_file_open_part(file, path, SEC_AS_SHARD, &part))
            return SEC_FAIL("its shard %s: %s", sec_file_name(path), sec_message());

        SEC_TRY(number == first ? adopt_as_main(file, part) : sec_file_adopt_all(file, part, ""));
    }
    return 0;
}

static bool holds_tensors(const sec_file *part) {
    for (int64_t k = 0; k < part->entries; k++)
        if (part->entry[k].kind == SEC_TENSOR) return true;
    return false;
}

typedef struct {
    const sec_folder_item *item;
    sec_file *part;      /* NULL if it cannot be read */
    const char *problem; /* why not */
} member;

static int open_member(sec_file *file, const sec_folder_item *item, member *opened) {
    *opened = (member){.item = item};
    const sec_opening how = item->kind == SEC_NUMBERED_SHARDS ? SEC_WITH_SIBLINGS : SEC_AS_IT_IS;
    if (sec_file_open_part(file, item->path, how, &opened->part) == 0) return 0;

    opened->part = NULL;
    opened->problem = sec_pool_print(&file->pool, "%s", sec_message());
    return opened->problem ? 0 : SEC_FAILED;
}

/* Opens the items that belong to the checkpoint, and keeps those that hold tensors or cannot be read. */
static int open_members(sec_file *file, const sec_survey *survey, member *members, int64_t *count) {
    bool has_noted_step = false;
    for (const sec_folder_item *item = survey->item; item < survey->item + survey->items; item++) {
        const bool is_earlier_step = item->is_step && survey->weights;
        if (item->is_other_copy && !file->options.reads_copies) {
            SEC_TRY(sec_file_note(file, "%s is taken for another copy of the weights, and is passed over", item->name));
            continue;
        }
        if (is_earlier_step && file->options.steps != SEC_READ_STEPS) {
            if (!has_noted_step && file->options.steps == SEC_NOTE_STEPS)
                SEC_TRY(sec_file_note(file, "earlier checkpoints, such as %s, are passed over", item->name));
            has_noted_step = true;
            continue;
        }

        member *opened = &members[*count];
        SEC_TRY(open_member(file, item, opened));
        if (!opened->part || holds_tensors(opened->part)) *count += 1;
    }
    return 0;
}

/* A stem that two members share would not tell them apart. */
static const char *group_of(const member *own, const member *members, int64_t count) {
    for (const member *other = members; other < members + count; other++)
        if (other != own && strcmp(other->item->stem, own->item->stem) == 0) return own->item->name;
    return *own->item->stem ? own->item->stem : own->item->name;
}

static int adopt_member(sec_file *file, const member *own, const char *group, bool only_accompanies) {
    const int64_t first = file->entries;
    SEC_TRY(own->part ? sec_file_adopt_all(file, own->part, group)
                      : sec_file_add_unreadable(file, own->item->name, own->problem));

    for (int64_t k = first; k < file->entries && only_accompanies; k++) file->entry[k].companion = group;
    return 0;
}

static int fail_as_empty(const sec_file *file, const sec_survey *survey) {
    if (!survey->unread) return SEC_FAIL("the folder holds no file of tensors");
    if (strcmp(sec_extension_of(survey->unread), "distcp") == 0)
        return SEC_FAIL("it is a distributed checkpoint with no %s, so its saving did not end",
                        SEC_DISTRIBUTED_METADATA);

    sec_file scratch = {.path = file->path, .descriptor = -1, .open_and_list = file->open_and_list};
    sec_file *part;
    const char *path = sec_path_in(file->path, survey->unread, &scratch.pool);
    const bool has_reason = path && sec_file_open_part(&scratch, path, SEC_AS_IT_IS, &part) != 0;
    sec_file_close(&scratch);
    return SEC_FAIL("%s: %s", survey->unread, has_reason ? sec_message() : "name it to have it read");
}

/* Llama's folders keep the weights once more, as they were first released, in `original`. */
static bool is_companion(const sec_survey *survey, const sec_folder_item *item) {
    const bool has_model = survey->weights || survey->is_distributed;
    return has_model && (sec_names_training_state(item->name) || strcmp(item->name, "original") == 0);
}

static int adopt_members(sec_file *file, const sec_survey *survey, const member *members, int64_t count) {
    if (count == 0 && !survey->is_distributed) return fail_as_empty(file, survey);
    if (survey->unindexed) SEC_TRY(sec_file_note(file, "no index names %s, so it is passed over", survey->unindexed));
    if (survey->unread)
        SEC_TRY(sec_file_note(file, "%s is in a format that is not read, and is passed over", survey->unread));

    for (const member *own = members; own < members + count; own++) {
        const bool is_main = own->item == survey->weights || (count == 1 && !survey->is_distributed);
        if (is_main && !own->part) {
            const bool names_itself = own->item->kind == SEC_NUMBERED_SHARDS;
            return SEC_FAIL("%s%s%s", names_itself ? "" : own->item->name, names_itself ? "" : ": ", own->problem);
        }

        if (is_main)
            SEC_TRY(adopt_as_main(file, own->part));
        else
            SEC_TRY(adopt_member(file, own, group_of(own, members, count), is_companion(survey, own->item)));
    }

    if (count > 1) file->is_nameless = false;
    return 0;
}

int sec_open_folder(sec_file *file) {
    sec_survey survey;
    SEC_TRY(sec_survey_folder(file->path, SEC_MIN(depth_of(file), SEC_MOST_FOLDER_DEPTH), &file->pool, &survey));
    file->format = survey.is_distributed ? &sec_distributed_format : &composite_format;
    if (survey.is_distributed) {
        SEC_TRY(file->format->open(file));
        file->dialect = &sec_torch_format;
    }

    int64_t count = 0;
    member *members = SEC_NEW(&file->pool, member, survey.items);
    if (!members) return SEC_FAILED;

    SEC_TRY(open_members(file, &survey, members, &count));
    file->has_several_members = count > 1;
    return adopt_members(file, &survey, members, count);
}
