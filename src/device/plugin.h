/* Loading plug-ins. */
#ifndef SEC_DEVICE_PLUGIN_H
#define SEC_DEVICE_PLUGIN_H

#include <secant/kernel.h>

/* A library stays loaded, since its threads or handlers may outlive any use of it. Messages do not name the file. */
int sec_plugin_load(const char *path, const secant_plugin_info **plugin);

/* Copies a descriptor of the size that its author compiled, leaving newer fields zero. */
int sec_kernel_copy(secant_kernel *kernel, const void *descriptor, size_t size);

/* Takes the error that a launch has left in the CUDA runtime of any plug-in; NULL if there is none. */
const char *sec_plugin_cuda_error(void);

#endif
