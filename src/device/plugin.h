/* Loading plug-ins: shared libraries that export kernels with SECANT_KERNELS. */
#ifndef SEC_DEVICE_PLUGIN_H
#define SEC_DEVICE_PLUGIN_H

#include <secant/kernel.h>

/* When a plug-in's calls of other libraries are looked up. On the emulator, those that it never makes need not exist.
 */
typedef enum { SEC_BIND_NOW, SEC_BIND_LAZILY } sec_binding;

/* Loads a plug-in, and gives its list of kernels. The library stays loaded, since its threads or handlers may outlive
 * any use of it. A failure's message does not name the file; the caller does that. */
int sec_plugin_load(const char *path, sec_binding binding, const secant_plugin_info **plugin);

/* Copies a descriptor of the size that its author compiled, leaving newer fields zero. Fails if the descriptor uses a
 * field or a flag that this release does not know. */
int sec_kernel_copy(secant_kernel *kernel, const void *descriptor, size_t size);

/* Returns and clears the error that a launch has left in the CUDA runtime of any plug-in; NULL if there is none. */
const char *sec_plugin_cuda_error(void);

#endif
