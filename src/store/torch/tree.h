/* Turns the saved value of a pickle into entries. A tensor's name is its path through the dicts, lists and objects, and
 * a plain value is an attribute of what holds it. */
#ifndef SEC_STORE_TORCH_TREE_H
#define SEC_STORE_TORCH_TREE_H

#include "store/torch/plain.h"

/* The names of a tensor, and of a plain value, that is all that was saved. */
#define SEC_LONE_TENSOR "tensor"
#define SEC_LONE_VALUE "value"

int sec_list_pickle(sec_pickle_walk *walk, sec_py_value root);

#endif
