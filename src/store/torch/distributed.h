/* The folder of torch.distributed.checkpoint. Its pickle .metadata says where the chunks of each tensor lie. Entries
 * and attributes get the names that torch.save of the same state would give them. */
#ifndef SEC_STORE_TORCH_DISTRIBUTED_H
#define SEC_STORE_TORCH_DISTRIBUTED_H

#include "store/format.h"

#define SEC_DISTRIBUTED_METADATA ".metadata"

/* It recognises no file. */
extern const sec_format sec_distributed_format;

#endif
