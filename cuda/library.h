/* Loads cuBLAS, cuDNN or NCCL when it is first needed, so that each is optional. */
#ifndef SEC_CUDA_LIBRARY_H
#define SEC_CUDA_LIBRARY_H

#include "cuda/failure.h"

#include <dlfcn.h>

namespace gpu {

/* The base of a table of a library's functions, which lists them with LIBRARY_FUNCTION. It is never unloaded. */
class library {
    const char *title; /* for messages */
    void *handle;

  protected:
    /* Loads the file whose name is `file_prefix` followed by the major version. */
    library(const char *name, const char *file_prefix, int major_version) : title(name) {
        const std::string file = file_prefix + std::to_string(major_version);
        handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
        if (!handle) fail(SEC_FAILED, "%s %d cannot be loaded: %s", title, major_version, dlerror());
    }

    void *symbol(const char *name) const {
        void *address = dlsym(handle, name);
        if (!address) fail(SEC_FAILED, "this %s is too old: it lacks %s", title, name);
        return address;
    }
};

/* Declares a member that has the name and the type of a library's function, and points to it. */
#define LIBRARY_FUNCTION(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(symbol(#name))

} // namespace gpu

#endif
