#include "emu/runtime/imports.h"

#include "emu/runtime/errors.h"
#include "emu/runtime/memory.h"

#include <ctype.h>
#include <dlfcn.h>
#include <link.h>
#include <string.h>

enum { STUBS = 64 };

static const char *stub_names[STUBS];
static int named_stubs;

static emu_error report_call(int stub, const void *return_address) {
    const char *name = stub < named_stubs ? stub_names[stub] : "that function";
    return emu_give_up(return_address, "the emulator lacks %s", name);
}

/* Each stub knows its own number, which is written in octal. */
#define STUB(number)                                                                                                   \
    static emu_error stub_##number(void) {                                                                             \
        return report_call(number, __builtin_return_address(0));                                                       \
    }
#define ADDRESS(number) stub_##number,

/* clang-format off */
#define EIGHT(each, digits) \
    each(digits##0) each(digits##1) each(digits##2) each(digits##3) \
    each(digits##4) each(digits##5) each(digits##6) each(digits##7)
#define ALL(each) \
    EIGHT(each, 00) EIGHT(each, 01) EIGHT(each, 02) EIGHT(each, 03) \
    EIGHT(each, 04) EIGHT(each, 05) EIGHT(each, 06) EIGHT(each, 07)

ALL(STUB)

static emu_error (*const stubs[STUBS])(void) = {ALL(ADDRESS)};

/* clang-format on */

/* The last stub serves all the functions for which there is no other, and has no name. */
static int stub_for(const char *name) {
    for (int stub = 0; stub < named_stubs; stub++)
        if (strcmp(stub_names[stub], name) == 0) return stub;
    if (named_stubs == STUBS - 1) return named_stubs;

    stub_names[named_stubs] = name;
    named_stubs++;
    return named_stubs - 1;
}

/* The functions of the driver's interface start with "cu" alone. */
static bool is_nvidias(const char *name) {
    static const char *const prefixes[] = {
        "cu",    "cuda",   "__cuda",   "cublas",   "cublasLt", "cudnn",
        "cufft", "curand", "cusolver", "cusparse", "nccl",     "nvrtc",
    };

    for (int k = 0; k < SEC_COUNT(prefixes); k++) {
        const size_t length = strlen(prefixes[k]);
        if (strncmp(name, prefixes[k], length) == 0 && isupper((unsigned char)name[length])) return true;
    }
    return false;
}

static bool is_emulated(const char *name) {
    Dl_info own;
    Dl_info found;
    const void *function = dlsym(RTLD_DEFAULT, name);
    return function && dladdr(stub_names, &own) && dladdr(function, &found) && found.dli_fbase == own.dli_fbase;
}

/* The table through which a library calls the functions of others. */
typedef struct {
    const Elf64_Rela *entry;
    size_t entries;
    const Elf64_Sym *symbol;
    const char *names;
} import_table;

static import_table imports_of(const struct link_map *library) {
    import_table table = {0};
    for (const ElfW(Dyn) *item = library->l_ld; item->d_tag != DT_NULL; item++) {
        if (item->d_tag == DT_JMPREL) table.entry = emu_pointer(item->d_un.d_ptr);
        if (item->d_tag == DT_PLTRELSZ) table.entries = item->d_un.d_val / sizeof *table.entry;
        if (item->d_tag == DT_SYMTAB) table.symbol = emu_pointer(item->d_un.d_ptr);
        if (item->d_tag == DT_STRTAB) table.names = emu_pointer(item->d_un.d_ptr);
    }
    return table;
}

static bool is_bound_lazily(const struct link_map *library) {
    for (const ElfW(Dyn) *item = library->l_ld; item->d_tag != DT_NULL; item++)
        if (item->d_tag == DT_FLAGS && (item->d_un.d_val & DF_BIND_NOW)) return false;
    return true;
}

int emu_bind_imports(const void *address) {
    Dl_info info;
    struct link_map *library;
    if (!dladdr1(address, &info, (void **)&library, RTLD_DL_LINKMAP)) return SEC_FAIL("it is in no library");

    const import_table table = imports_of(library);
    const size_t entries = table.entry && table.symbol && table.names ? table.entries : 0;
    bool uses_emulator = false;
    for (size_t k = 0; k < entries; k++) {
        const Elf64_Sym *symbol = &table.symbol[ELF64_R_SYM(table.entry[k].r_info)];
        const char *name = table.names + symbol->st_name;
        if (symbol->st_shndx != SHN_UNDEF || !is_nvidias(name)) continue;

        if (is_emulated(name)) {
            uses_emulator = true;
            continue;
        }
        if (!is_bound_lazily(library)) return SEC_FAIL("it needs %s, which the emulator lacks", name);
        memcpy(emu_pointer(library->l_addr + table.entry[k].r_offset), (const void *)&stubs[stub_for(name)],
               sizeof *stubs);
    }

    if (uses_emulator) return 0;
    return SEC_FAIL("it has a CUDA runtime of its own, or none, so the emulator cannot run it; check its .cu source "
                    "instead, or build it with -cudart=none");
}
