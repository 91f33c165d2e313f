/* The natural order of tensors' names. */
#ifndef SEC_STORE_NAME_ORDER_H
#define SEC_STORE_NAME_ORDER_H

/* Compares two names as strcmp does, except that 2 comes before 10, and a group comes just before its members. */
int sec_name_order(const char *a, const char *b);

#endif
