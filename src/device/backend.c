/* What the return codes of kernels mean, for every runtime. */
#include "device/backend.h"

#include "core/status.h"

int sec_kernel_status(int code) {
    if (code == 0) return 0;
    if (sec_code_is_ours(code)) return code - SEC_OWN_CODES;
    if (code == SECANT_STOP) return SEC_FAIL("the kernel asked to stop");
    if (code == SECANT_UNSUPPORTED) return SEC_STATUS(SEC_UNSUPPORTED, "the kernel does not support this case");
    return SEC_STATUS(SEC_KERNEL_ERROR, "returned the error code %d", code);
}
