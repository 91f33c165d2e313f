/* Looks up the built-in ops, and the signature that a kernel takes from one. */
#include "ops/op.h"

#include "core/text.h"
#include "ops/table.h"

#include <ctype.h>
#include <stdlib.h>

/* A name within this many edits of an op's is taken for a typing mistake. */
enum { MOST_TYPOS = 2 };

static const secant_kernel *const *table_of(secant_dtype precision) {
    if (precision == SECANT_F32) return sec_ops_f32;
    if (precision == SECANT_F64) return sec_ops_f64;
    return sec_ops_wide;
}

const secant_kernel *sec_op_at(int index, secant_dtype precision) {
    const secant_kernel *const *table = table_of(precision);
    for (int k = 0; k < index; k++)
        if (!table[k]) return NULL;
    return table[index];
}

/* Whether `given` is `op_name`, apart from case, hyphens and underscores. */
static bool is_spelling_of(const char *given, const char *op_name) {
    for (;; given++, op_name++) {
        given += strspn(given, "-_");
        op_name += strspn(op_name, "-_");
        if (tolower((unsigned char)*given) != *op_name) return false;
        if (*op_name == 0) return true;
    }
}

const secant_kernel *sec_op_named(const char *name, secant_dtype precision) {
    const secant_kernel *const *table = table_of(precision);
    for (int k = 0; table[k]; k++)
        if (is_spelling_of(name, table[k]->name)) return table[k];
    return NULL;
}

sec_op_traits sec_op_traits_of(const char *name) {
    const secant_kernel *op = name ? sec_op_named(name, SECANT_F64) : NULL;
    if (!op || !op->user) return (sec_op_traits){0};
    return *(const sec_op_traits *)op->user;
}

int sec_no_such_op(const char *name) {
    for (int k = 0; sec_ops_f64[k]; k++) {
        const char *op_name = sec_ops_f64[k]->name;
        if (sec_edit_distance(name, op_name) <= MOST_TYPOS)
            return SEC_FAIL("no built-in op is named %s; did you mean %s?", name, op_name);
    }
    return SEC_FAIL("no built-in op is named %s; secant check --list shows them", name);
}

/* Whether two specs agree in shape and role. Their names, float dtypes and domains may differ. */
static bool are_equivalent(const sec_spec *a, const sec_spec *b) {
    /* With a different prime for each dimension, extents that differ come out different. */
    static const int64_t primes[SEC_MAX_DIMS] = {101, 103, 107, 109, 113, 127, 131, 137,
                                                 139, 149, 151, 157, 163, 167, 173, 179};

    const bool have_same_role =
        a->content == b->content && a->in_place_with == b->in_place_with && a->saved == b->saved;
    if (!have_same_role || sec_spec_is_real(a) != sec_spec_is_real(b) || a->rank != b->rank) return false;

    for (int axis = 0; axis < a->rank; axis++)
        if (sec_extent_value(&a->extent[axis], primes) != sec_extent_value(&b->extent[axis], primes)) return false;
    return true;
}

/* Whether `restated` has the tensors of the op's signature, then at most some saved outputs, and no attributes. */
static bool fits_op(const sec_signature *restated, const sec_signature *of_op) {
    if (restated->inputs != of_op->inputs || restated->outputs < of_op->outputs) return false;
    if (restated->attributes > 0) return false;

    const int op_tensors = of_op->inputs + of_op->outputs;
    for (int k = 0; k < op_tensors; k++)
        if (!are_equivalent(&restated->tensor[k], &of_op->tensor[k])) return false;

    for (int k = op_tensors; k < restated->inputs + restated->outputs; k++)
        if (!restated->tensor[k].saved) return false;
    return true;
}

/* Gives the signature of a kernel that restates its op's, to rename, retype or restrict tensors or to append saved
 * outputs. The attributes stay the op's. `of_op` is scratch. */
static int parse_restated(sec_signature *signature, const char *text, const secant_kernel *op, sec_signature *of_op) {
    SEC_TRY(sec_signature_parse(of_op, op->signature));
    SEC_TRY(sec_signature_parse(signature, text));
    if (!fits_op(signature, of_op))
        return SEC_FAIL("the signature does not fit the op %s, which is \"%s\"", op->name, op->signature);

    signature->attributes = of_op->attributes;
    memcpy(signature->attribute, of_op->attribute, sizeof signature->attribute);
    return 0;
}

/* Gives the signature of a kernel that names an op. */
static int signature_from_op(const secant_kernel *kernel, sec_signature *signature) {
    const secant_kernel *op = sec_op_named(kernel->op, SECANT_F64);
    if (!op) return sec_no_such_op(kernel->op);

    const bool is_restated = kernel->signature && strcmp(kernel->signature, op->signature) != 0;
    if (!is_restated) return sec_signature_parse(signature, op->signature);

    /* A signature is too large for the stack of a host program's thread. */
    sec_signature *of_op = malloc(sizeof *of_op);
    if (!of_op) return SEC_FAIL("out of memory");
    const int status = parse_restated(signature, kernel->signature, op, of_op);
    free(of_op);
    return status;
}

int sec_kernel_signature(const secant_kernel *kernel, sec_signature *signature) {
    if (!kernel->forward) return SEC_FAIL("the descriptor has no .forward");
    if (!kernel->op && !kernel->signature) return SEC_FAIL("the descriptor has neither .signature nor .op");

    if (kernel->op) {
        SEC_TRY(signature_from_op(kernel, signature));
    } else {
        SEC_TRY(sec_signature_parse(signature, kernel->signature));
    }

    const bool may_add_attributes = !kernel->op;
    SEC_TRY(sec_signature_set_attributes(signature, kernel->attributes, may_add_attributes));
    return sec_signature_limit(signature, kernel->limits);
}
