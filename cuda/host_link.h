/* The module's way back to the program that loaded it. That program hides its symbols, so it hands over the few
 * functions that the module needs. */
#ifndef SEC_CUDA_HOST_LINK_H
#define SEC_CUDA_HOST_LINK_H

extern "C" {
#include "device/module.h"
}

namespace gpu {

/* Keeps the program's functions, which the rest of this file calls. */
void link_to_host(const sec_gpu_link &link);

/* Returns the status for the code that a kernel's function returned, and sets the program's message. */
int kernel_status(int code);

/* Returns the error that a launch has left in a plug-in's own CUDA runtime, or NULL. */
const char *plugin_error();

/* Returns the status of the exception that is being handled, and sets the program's message. */
int status_of_current_exception();

/* Runs `work`, and returns 0 or the status of what it throws. No exception may pass into the program, which is C. */
template <class function> int status_of(const function &work) {
    try {
        work();
        return 0;
    } catch (...) {
        return status_of_current_exception();
    }
}

} // namespace gpu

#endif
