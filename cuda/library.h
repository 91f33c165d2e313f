/* cuBLAS, cuDNN and NCCL are loaded when they are first needed, so that each is optional. */
#ifndef SEC_CUDA_LIBRARY_H
#define SEC_CUDA_LIBRARY_H

#include "cuda/gpu.h"

#include <dlfcn.h>

namespace gpu {

/* The base of a table of functions. It is never unloaded. */
class library {
    const char *title;
    void *handle;

  protected:
    library(const char *name, const char *file, int major) : title(name) {
        handle = dlopen((file + std::to_string(major)).c_str(), RTLD_NOW | RTLD_LOCAL);
        if (!handle) fail(SEC_FAILED, "%s %d cannot be loaded: %s", title, major, dlerror());
    }
    void *symbol(const char *name) const {
        void *address = dlsym(handle, name);
        if (!address) fail(SEC_FAILED, "this %s is too old: it lacks %s", title, name);
        return address;
    }
};

#define SEC_FUNCTION(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(symbol(#name))

} // namespace gpu

#endif
