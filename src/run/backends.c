#include "run/backends.h"

#include "cpu/cpu.h"
#include "device/host.h"

const sec_backend *const sec_backends[] = {&sec_cpu_backend, &sec_ref_backend, NULL};
