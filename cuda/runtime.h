/* Memory, streams and events on a GPU, behind the interface of device/backend.h. */
#ifndef SEC_CUDA_RUNTIME_H
#define SEC_CUDA_RUNTIME_H

#include "cuda/context.h"

namespace gpu {

extern const sec_runtime runtime;

} // namespace gpu

#endif
