#include "ops/op.h"

#include "core/text.h"
#include "ops/real.h"

#include <ctype.h>
#include <stdlib.h>

_Thread_local sec_blur_state sec_blur;

void sec_op_blur(sec_blur_sizes size, uint64_t seed) { sec_blur = (sec_blur_state){.size = size, .key = seed}; }

const secant_kernel *sec_op_at(int index, secant_dtype precision) {
    const secant_kernel *const *table = precision == SECANT_F32   ? sec_ops_f32
                                        : precision == SECANT_F64 ? sec_ops_f64
                                                                  : sec_ops_wide;
    for (int k = 0; k < index; k++)
        if (!table[k]) return NULL;
    return table[index];
}

/* Case, hyphens and underscores do not count, so LayerNorm is layer_norm. */
static bool is_spelling_of(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "-_");
        b += strspn(b, "-_");
        if (tolower((unsigned char)*a) != *b || !*b) return !*a && !*b;
    }
}

const secant_kernel *sec_op_named(const char *name, secant_dtype precision) {
    const secant_kernel *op;
    for (int k = 0; (op = sec_op_at(k, precision)); k++)
        if (is_spelling_of(name, op->name)) break;
    return op;
}

int sec_no_such_op(const char *name) {
    const secant_kernel *op;
    for (int k = 0; (op = sec_op_at(k, SECANT_F64)); k++)
        if (sec_edit_distance(name, op->name) <= 2)
            return SEC_FAIL("no built-in op is named %s; did you mean %s?", name, op->name);
    return SEC_FAIL("no built-in op is named %s; secant check --list shows them", name);
}

static bool same_tensor(const sec_spec *a, const sec_spec *b, const int64_t *dims) {
    if (a->rank != b->rank || a->content != b->content || a->partner != b->partner || a->saved != b->saved)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (sec_extent_value(&a->extent[axis], dims) != sec_extent_value(&b->extent[axis], dims)) return false;
    return true;
}

/* A kernel may restate its op's signature, to rename, retype or restrict tensors and to append saved outputs. */
static int restate(sec_signature *signature, const secant_kernel *op, const char *text) {
    static const int64_t primes[SEC_MAX_DIMS] = {101, 103, 107, 109, 113, 127, 131, 137,
                                                 139, 149, 151, 157, 163, 167, 173, 179};
    sec_signature *own = malloc(sizeof *own);
    int status = own ? sec_signature_parse(own, text) : SEC_FAIL("out of memory");
    if (status == 0) {
        bool fits = own->inputs == signature->inputs && own->outputs >= signature->outputs && !own->attributes;
        for (int k = 0; fits && k < own->inputs + own->outputs; k++)
            fits = k < signature->inputs + signature->outputs
                       ? same_tensor(&own->tensor[k], &signature->tensor[k], primes)
                       : own->tensor[k].saved;
        own->attributes = signature->attributes;
        memcpy(own->attribute, signature->attribute, sizeof own->attribute);
        *signature = *own;
        if (!fits) status = SEC_FAIL("the signature does not fit the op %s, which is \"%s\"", op->name, op->signature);
    }
    free(own);
    return status;
}

int sec_kernel_signature(const secant_kernel *kernel, sec_signature *signature) {
    if (!kernel->forward) return SEC_FAIL("the descriptor has no .forward");
    if (!kernel->op && !kernel->signature) return SEC_FAIL("the descriptor has neither .signature nor .op");
    if (kernel->op) {
        const secant_kernel *op = sec_op_named(kernel->op, SECANT_F64);
        if (!op) return sec_no_such_op(kernel->op);
        SEC_TRY(sec_signature_parse(signature, op->signature));
        if (kernel->signature && strcmp(kernel->signature, op->signature) != 0)
            SEC_TRY(restate(signature, op, kernel->signature));
    } else {
        SEC_TRY(sec_signature_parse(signature, kernel->signature));
    }
    SEC_TRY(sec_signature_pin(signature, kernel->attributes, !kernel->op));
    return sec_signature_limit(signature, kernel->limits);
}

sec_op_traits sec_op_traits_of(const char *name) {
    const secant_kernel *op = name ? sec_op_named(name, SECANT_F64) : NULL;
    if (!op || !op->user) return (sec_op_traits){0};
    return *(const sec_op_traits *)op->user;
}
