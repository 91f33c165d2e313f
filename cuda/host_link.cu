/* Calls from the module to the program that loaded it. */
#include "cuda/host_link.h"

#include "cuda/failure.h"

#include <new>

namespace gpu {

static sec_gpu_link host;

void link_to_host(const sec_gpu_link &link) {
    host = link;
}

int kernel_status(int code) {
    return host.kernel_status(code);
}

const char *plugin_error() {
    return host.plugin_error();
}

int status_of_current_exception() {
    try {
        throw;
    } catch (const failure &thrown) {
        host.set_message("%s", thrown.message.c_str());
        return thrown.status;
    } catch (const std::bad_alloc &) {
        host.set_message("out of memory");
        return SEC_FAILED;
    }
}

} // namespace gpu
