#include "emu/stand_in.h"

#include "emu/machine/region.h"
#include "emu/runtime/errors.h"
#include "emu/runtime/submit.h"

typedef struct {
    emu_work work;
    const char *(*run)(void *context);
    void (*release)(void *context);
    void *context;
} library_work;

EMU_EXPORT void *secant_emu_bytes(const void *data, size_t bytes, int gpu) {
    const emu_region *region = emu_region_with((uintptr_t)data, bytes);
    return region && region->gpu == gpu ? region->bytes + emu_region_offset(region, (uintptr_t)data) : NULL;
}

EMU_EXPORT int secant_emu_stream_gpu(void *stream) {
    emu_stream *found;
    return emu_find_stream(stream, &found) ? -1 : found->gpu;
}

static void run_library_work(emu_work *work) {
    const library_work *own = (library_work *)work;
    const char *broken_rule = own->run(own->context);
    if (broken_rule) emu_fail_at_call("crash", "", "%s", broken_rule);
}

static void release_library_work(emu_work *work) {
    const library_work *own = (library_work *)work;
    own->release(own->context);
}

EMU_EXPORT int secant_emu_enqueue(void *const *streams, int count, const char *(*run)(void *context),
                                  void (*release)(void *context), void *context) {
    library_work *own = emu_new_work(sizeof *own, run_library_work);
    if (!own) {
        release(context);
        return EMU_OUT_OF_MEMORY;
    }
    own->work.release = release_library_work;
    own->run = run;
    own->release = release;
    own->context = context;

    emu_error error = EMU_SUCCESS;
    for (int k = 1; k < count && !error; k++) error = emu_submit_wait(streams[0], emu_end_of(streams[k]));
    const emu_error of_work = emu_submit(streams[0], &own->work);
    for (int k = 1; k < count && !error; k++) error = emu_submit_wait(streams[k], emu_end_of(streams[0]));
    return (int)(error ? error : of_work);
}
