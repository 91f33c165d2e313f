#include "store/torch/storage.h"

#include "store/crc.h"

#include <stdlib.h>

int sec_torch_start(sec_file *file) {
    sec_torch_state *state = SEC_NEW(&file->pool, sec_torch_state, 1);
    file->format_state = state;
    if (!state) return SEC_FAILED;

    state->pickle = (sec_torch_storage){.member = SEC_NOT_COMPRESSED, .size = file->size};
    state->position_of_key = json_object();
    return state->position_of_key ? 0 : SEC_FAIL("out of memory");
}

void sec_torch_close(sec_file *file) {
    sec_torch_state *state = file->format_state;
    if (!state) return;

    if (state->archive) zip_discard(state->archive);
    json_decref(state->position_of_key);
    free((void *)state->storage);
    file->format_state = NULL;
}

int sec_torch_add_storage(sec_file *file, const char *key, sec_torch_storage storage) {
    sec_torch_state *state = file->format_state;
    sec_torch_storage *kept = SEC_NEW(&file->pool, sec_torch_storage, 1);
    if (!kept) return SEC_FAILED;
    *kept = storage;

    SEC_TRY(sec_grow((void *)&state->storage, state->storages, sizeof(sec_torch_storage *)));
    if (json_object_set_new_nocheck(state->position_of_key, key, json_integer(state->storages)) != 0)
        return SEC_FAIL("out of memory");

    state->storage[state->storages] = kept;
    state->storages++;
    return 0;
}

sec_torch_storage *sec_torch_find_storage(const sec_file *file, const char *key) {
    const sec_torch_state *state = file->format_state;
    const json_t *position = json_object_get(state->position_of_key, key);
    return position ? state->storage[json_integer_value(position)] : NULL;
}

int sec_torch_open_source(sec_file *file, const sec_torch_storage *storage, sec_zip_member *member,
                          sec_byte_source *source) {
    *member = (sec_zip_member){.unpacked = -1};
    *source = sec_file_source(&file->descriptor);
    if (storage->member == SEC_NOT_COMPRESSED) return 0;

    const sec_torch_state *state = file->format_state;
    *source = sec_zip_member_source(member);
    return sec_zip_member_open(member, state->archive, storage->member);
}

/* libzip tests the CRC when the last byte is read. */
static bool inflates_cleanly(sec_file *file, const sec_torch_storage *storage) {
    sec_zip_member member;
    sec_byte_source source;
    char last_byte;
    int status = sec_torch_open_source(file, storage, &member, &source);
    if (status == 0) status = source.read(source.context, storage->size - 1, &last_byte, 1);

    sec_zip_member_close(&member);
    return status == 0;
}

int sec_torch_verify_storage(sec_file *file, sec_torch_storage *storage) {
    if (storage->crc == 0 || storage->size == 0) return 0;

    if (!storage->is_verified && storage->member == SEC_NOT_COMPRESSED) {
        uint32_t crc;
        SEC_TRY(sec_crc_of_range(file->descriptor, storage->start, storage->size, &crc));
        storage->is_damaged = crc != storage->crc;
    } else if (!storage->is_verified) {
        storage->is_damaged = !inflates_cleanly(file, storage);
    }

    storage->is_verified = true;
    return storage->is_damaged ? SEC_STATUS(SEC_DAMAGED, "it is damaged: its bytes do not match the archive's CRC") : 0;
}
