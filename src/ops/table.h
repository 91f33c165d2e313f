/* The descriptors of all built-in ops, in each precision. Each table ends with NULL. */
#ifndef SEC_OPS_TABLE_H
#define SEC_OPS_TABLE_H

#include <secant/kernel.h>

extern const secant_kernel *const sec_ops_f32[];
extern const secant_kernel *const sec_ops_f64[];
extern const secant_kernel *const sec_ops_wide[];

#endif
