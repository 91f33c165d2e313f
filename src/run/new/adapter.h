/* Writes the skeleton of a plug-in for an op of the author's own: every size and tensor has a variable, and only the
 * calls of the author's functions are missing. */
#ifndef SEC_RUN_NEW_ADAPTER_H
#define SEC_RUN_NEW_ADAPTER_H

#include <secant/kernel.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    const char *name; /* of the kernel; it must be fit to stand in a C string */
    const char *signature;
    secant_dtype dtype;
    bool cuda;
} sec_adapter_request;

/* Gives any warnings about the signature in `warnings`, which has SEC_WARNINGS_SIZE bytes. */
int sec_write_adapter(FILE *out, const sec_adapter_request *request, char *warnings);

#endif
