#include "emu/runtime/modules.h"

#include "emu/ptx/module.h"
#include "emu/runtime/copies.h"
#include "emu/runtime/devices.h"
#include "emu/runtime/errors.h"
#include "emu/runtime/fat_binary.h"
#include "emu/runtime/memory.h"

#include <stdlib.h>

/* The code of one source file. Its library stays loaded, so it is never released. */
typedef struct {
    emu_fat_binary binary;
    emu_module module[EMU_MOST_GPUS];
    bool is_loaded[EMU_MOST_GPUS];
} source_file;

/* A kernel or a variable, which host code names by an address of its own. */
typedef struct {
    source_file *file;
    const char *name;
    emu_kernel kernel[EMU_MOST_GPUS];
} symbol;

static sec_pool registry;
static emu_map symbol_by_address;

static int place_variable(void *gpu, emu_variable *variable, uint8_t **bytes) {
    emu_region *region = emu_allocate_region(EMU_VARIABLE, *(const int *)gpu, (size_t)variable->bytes);
    if (!region) return SEC_FAILED;

    emu_region_name_variable(region, "the variable", variable->name);
    variable->address = emu_region_address(region);
    *bytes = memset(region->bytes, 0, (size_t)variable->bytes);
    return 0;
}

int emu_load_module(emu_module *module, const char *ptx, int gpu) {
    return emu_parse_module(module, ptx, place_variable, &gpu);
}

void emu_unload_module(emu_module *module) {
    for (int64_t k = 0; k < module->globals; k++)
        if (module->global[k].address) emu_release_region(emu_region_near(module->global[k].address));
    emu_module_close(module);
}

static emu_error load_for_current_gpu(source_file *file, emu_module **module) {
    const int gpu = emu_current_gpu();
    *module = &file->module[gpu];
    if (file->is_loaded[gpu]) return EMU_SUCCESS;
    if (!file->binary.ptx)
        return emu_give_up(NULL, "the library has no PTX that is not compressed, so the emulator cannot run its "
                                 "kernels; build it with -arch=sm_80 --no-compress -lineinfo");

    char *ptx = strndup(file->binary.ptx, file->binary.ptx_bytes);
    const int status = ptx ? emu_load_module(*module, ptx, gpu) : SEC_FAIL("out of memory");
    free(ptx);

    file->is_loaded[gpu] = status == 0;
    if (status == 0) return EMU_SUCCESS;

    emu_unload_module(*module);
    return emu_give_up(NULL, "the emulator cannot load the kernels: %s", sec_message());
}

static symbol *symbol_at(const void *address) {
    return emu_pointer((uint64_t)emu_map_get(&symbol_by_address, (uintptr_t)address));
}

emu_error emu_find_registered_kernel(const void *stub, emu_kernel **kernel) {
    symbol *known = symbol_at(stub);
    *kernel = NULL;
    if (!known) return EMU_REFUSE(EMU_INVALID_DEVICE_FUNCTION, "takes for a kernel what is none");

    emu_kernel *found = &known->kernel[emu_current_gpu()];
    if (!found->function) {
        SEC_TRY(load_for_current_gpu(known->file, &found->module));
        found->function = emu_find_kernel(found->module, known->name);
        if (!found->function) return emu_give_up(NULL, "the PTX has no kernel %.200s", known->name);

        found->registers = emu_registers_of(&known->file->binary, known->name);
        found->most_dynamic_shared_bytes = EMU_USUAL_SHARED_BYTES - found->function->shared_bytes;
    }

    *kernel = found;
    return EMU_SUCCESS;
}

/* Gives the address and the size of a variable on the current GPU. */
static emu_error find_variable(const void *address, emu_variable *variable) {
    const symbol *known = symbol_at(address);
    *variable = (emu_variable){0};
    if (!known) return EMU_REFUSE(EMU_INVALID_SYMBOL, "takes for a device variable what is none");

    emu_module *module;
    SEC_TRY(load_for_current_gpu(known->file, &module));
    for (int64_t k = 0; k < module->globals; k++)
        if (strcmp(module->global[k].name, known->name) == 0) *variable = module->global[k];
    return variable->address ? EMU_SUCCESS : emu_give_up(NULL, "the PTX has no variable %.200s", known->name);
}

/* If memory runs out here, the symbol is unknown when it is used. */
static void register_symbol(void **handle, const void *address, const char *name) {
    symbol *added = handle ? SEC_NEW(&registry, symbol, 1) : NULL;
    if (!added) return;

    added->file = (source_file *)handle;
    added->name = name;
    (void)emu_map_set(&symbol_by_address, (uintptr_t)address, (int64_t)(uintptr_t)added);
}

EMU_EXPORT void **__cudaRegisterFatBinary(const void *wrapper) {
    source_file *file = SEC_NEW(&registry, source_file, 1);
    if (file) file->binary = emu_read_fat_binary(wrapper);
    return (void **)file;
}

EMU_EXPORT void __cudaRegisterFatBinaryEnd(void **handle) {
    (void)handle;
}

EMU_EXPORT void __cudaUnregisterFatBinary(void **handle) {
    (void)handle;
}

EMU_EXPORT char __cudaInitModule(void **handle) {
    return handle != NULL;
}

/* This and the next two are called with further arguments, which say nothing that the PTX does not. */
EMU_EXPORT void __cudaRegisterFunction(void **handle, const void *stub, const char *name) {
    register_symbol(handle, stub, name);
}

EMU_EXPORT void __cudaRegisterVar(void **handle, const void *address, const char *name) {
    register_symbol(handle, address, name);
}

EMU_EXPORT void __cudaRegisterManagedVar(void **handle, void **pointer, const char *name) {
    emu_variable variable;
    register_symbol(handle, (void *)pointer, name);
    if (find_variable((void *)pointer, &variable)) return;

    emu_region *region = emu_region_near(variable.address);
    if (emu_region_share_with_host(region) == 0) *pointer = region->bytes;
}

EMU_EXPORT emu_error cudaGetSymbolAddress(void **data, const void *address) {
    emu_variable variable;
    SEC_TRY(find_variable(address, &variable));
    *data = emu_pointer(variable.address);
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaGetSymbolSize(size_t *bytes, const void *address) {
    emu_variable variable;
    SEC_TRY(find_variable(address, &variable));
    *bytes = (size_t)variable.bytes;
    return EMU_SUCCESS;
}

EMU_EXPORT emu_error cudaMemcpyToSymbolAsync(const void *address, const void *from, size_t bytes, size_t offset,
                                             int direction, emu_stream *stream) {
    emu_variable variable;
    SEC_TRY(find_variable(address, &variable));
    return cudaMemcpyAsync(emu_pointer(variable.address + offset), from, bytes, direction, stream);
}

EMU_EXPORT emu_error cudaMemcpyToSymbol(const void *address, const void *from, size_t bytes, size_t offset,
                                        int direction) {
    emu_variable variable;
    SEC_TRY(find_variable(address, &variable));
    return cudaMemcpy(emu_pointer(variable.address + offset), from, bytes, direction);
}

EMU_EXPORT emu_error cudaMemcpyFromSymbolAsync(void *to, const void *address, size_t bytes, size_t offset,
                                               int direction, emu_stream *stream) {
    emu_variable variable;
    SEC_TRY(find_variable(address, &variable));
    return cudaMemcpyAsync(to, emu_pointer(variable.address + offset), bytes, direction, stream);
}

EMU_EXPORT emu_error cudaMemcpyFromSymbol(void *to, const void *address, size_t bytes, size_t offset, int direction) {
    emu_variable variable;
    SEC_TRY(find_variable(address, &variable));
    return cudaMemcpy(to, emu_pointer(variable.address + offset), bytes, direction);
}
