/* NVIDIA documents only the wrapper, in fatbinary_section.h. The rest is as nvcc 12 and 13 write it. */
#include "emu/runtime/fat_binary.h"

#include "emu/machine/limits.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { WRAPPER_MAGIC = 0x466243b1, PTX_ENTRY = 1, ELF_ENTRY = 2, REGISTERS_SHIFT = 24 };

static const uint32_t CONTAINER_MAGIC = 0xba55ed50;

typedef struct {
    uint32_t magic;
    uint16_t version;
    uint16_t header_bytes;
    uint64_t bytes; /* of the entries */
} container;

typedef struct {
    int32_t magic;
    int32_t version;
    const container *data;
} container_wrapper;

typedef struct {
    uint16_t kind;
    uint16_t version;
    uint32_t header_bytes;
    uint64_t bytes;
    uint32_t compressed_bytes; /* 0 if it is not compressed */
    uint32_t unused[2];
    uint32_t architecture;
} entry;

emu_fat_binary emu_read_fat_binary(const void *wrapper) {
    emu_fat_binary binary = {0};
    const container_wrapper *outer = wrapper;
    if (outer->magic != WRAPPER_MAGIC || outer->data->magic != CONTAINER_MAGIC) return binary;

    const char *next = (const char *)outer->data + outer->data->header_bytes;
    const char *end = next + outer->data->bytes;
    int least_distance = INT32_MAX;
    while (next < end) {
        entry header;
        memcpy(&header, next, sizeof header);
        const char *code = next + header.header_bytes;
        next = code + header.bytes;
        if (header.compressed_bytes) continue;

        const int distance = abs((int)header.architecture - EMU_ARCHITECTURE);
        if (header.kind == ELF_ENTRY && distance == 0) binary.machine_code = code;
        if (header.kind != PTX_ENTRY || distance >= least_distance) continue;

        least_distance = distance;
        binary.ptx = code;
        binary.ptx_bytes = header.bytes;
    }
    return binary;
}

static Elf64_Shdr section_at(const char *file, const Elf64_Ehdr *header, size_t index) {
    Elf64_Shdr section;
    memcpy(&section, file + header->e_shoff + index * header->e_shentsize, sizeof section);
    return section;
}

/* The count stands in the header of the kernel's section of code. */
int emu_registers_of(const emu_fat_binary *binary, const char *kernel) {
    static const char prefix[] = ".text.";
    const char *file = binary->machine_code;
    if (!file || memcmp(file, ELFMAG, SELFMAG) != 0) return 0;

    Elf64_Ehdr header;
    memcpy(&header, file, sizeof header);
    const char *names = file + section_at(file, &header, header.e_shstrndx).sh_offset;

    for (size_t index = 0; index < header.e_shnum; index++) {
        const Elf64_Shdr section = section_at(file, &header, index);
        const char *name = names + section.sh_name;
        const bool is_code = strncmp(name, prefix, strlen(prefix)) == 0;
        if (is_code && strcmp(name + strlen(prefix), kernel) == 0) return (int)(section.sh_info >> REGISTERS_SHIFT);
    }
    return 0;
}
