/* Looks up the built-in ops, and the signature that a kernel takes from one. */
#include "ops/op.h"

#include "core/text.h"
#include "ops/syntax/limits.h"
#include "ops/syntax/sharing.h"
#include "ops/syntax/tensors.h"
#include "ops/table.h"

#include <ctype.h>
#include <math.h>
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

/* Whether a restated tensor has the shape and the role of the op's. Its name, dtype and domain may differ, and it may
 * hold integers where the op takes any number. */
static bool fits_spec(const sec_spec *restated, const sec_spec *of_op) {
    if (restated->content != of_op->content || restated->in_place_with != of_op->in_place_with) return false;
    if (restated->saved != of_op->saved || (sec_spec_is_real(restated) && !sec_spec_is_real(of_op))) return false;
    return sec_specs_have_same_shape(restated, of_op);
}

/* Returns the position of the first tensor in which `restated` departs from the op's signature, or -1. It may append
 * saved outputs. */
static int first_misfit(const sec_signature *restated, const sec_signature *of_op) {
    const int op_tensors = of_op->inputs + of_op->outputs;
    for (int k = 0; k < restated->inputs + restated->outputs; k++) {
        const bool fits =
            k < op_tensors ? fits_spec(&restated->tensor[k], &of_op->tensor[k]) : restated->tensor[k].saved;
        if (!fits) return k;
    }
    return -1;
}

static int check_fit(const sec_signature *restated, const sec_signature *of_op, const secant_kernel *op) {
    if (restated->inputs != of_op->inputs || restated->outputs < of_op->outputs)
        return SEC_FAIL("the signature does not fit the op %s, which is \"%s\"", op->name, op->signature);

    const int misfit = first_misfit(restated, of_op);
    if (misfit < 0) return 0;
    return SEC_FAIL("the signature does not fit the op %s in its tensor %s; the op is \"%s\"", op->name,
                    restated->tensor[misfit].name, op->signature);
}

static void warn_of_moved_name(sec_signature *signature, const sec_signature *of_op, int tensor) {
    const char *name = signature->tensor[tensor].name;
    const char *op_name = of_op->tensor[tensor].name;
    if (strcmp(name, op_name) == 0 || sec_find_tensor(of_op, name) < 0) return;

    SEC_APPEND(signature->warnings, "%s%s stands for the op's %s, since tensors are matched by their places",
               *signature->warnings ? "\n" : "", name, op_name);
}

/* The op's own code reads each tensor in the dtype that its signature has, and takes no index that this rules out. */
static void suit_reference(sec_signature *signature, sec_spec *restated, const sec_spec *of_op) {
    restated->reference_dtype = of_op->reference_dtype;
    if (restated->bound.steps == 0) return;

    const bool is_negative = isfinite(restated->low) && restated->low + restated->low_open < 0;
    const bool ignores_another = restated->has_ignored_value &&
                                 (!of_op->has_ignored_value || restated->ignored_attribute != of_op->ignored_attribute);
    if (!is_negative && !ignores_another) return;

    SEC_APPEND(signature->warnings, "%s%s gets only the indices that the op takes; to try others, give a .reference",
               *signature->warnings ? "\n" : "", restated->name);
    restated->has_ignored_value = false;
    if (is_negative) restated->low = -INFINITY;
}

/* Gives the signature of a kernel that restates its op's, to rename, retype or restrict tensors or to append saved
 * outputs. `of_op` is scratch. */
static int parse_restated(const secant_kernel *kernel, const secant_kernel *op, sec_signature *signature,
                          sec_signature *of_op) {
    SEC_TRY(sec_signature_parse(of_op, op->signature, NULL));
    SEC_TRY(sec_signature_parse_for_op(signature, kernel->signature, kernel->attributes, op->signature));
    SEC_TRY(check_fit(signature, of_op, op));

    for (int k = 0; k < of_op->inputs + of_op->outputs; k++) warn_of_moved_name(signature, of_op, k);
    for (int k = 0; k < of_op->inputs + of_op->outputs && !kernel->reference; k++)
        suit_reference(signature, &signature->tensor[k], &of_op->tensor[k]);
    return 0;
}

/* Gives the signature of a kernel that names an op. */
static int signature_from_op(const secant_kernel *kernel, sec_signature *signature) {
    const secant_kernel *op = sec_op_named(kernel->op, SECANT_F64);
    if (!op) return sec_no_such_op(kernel->op);

    const bool is_restated = kernel->signature && strcmp(kernel->signature, op->signature) != 0;
    if (!is_restated) return sec_signature_parse_for_op(signature, op->signature, kernel->attributes, op->signature);

    /* A signature is too large for the stack of a host program's thread. */
    sec_signature *of_op = malloc(sizeof *of_op);
    if (!of_op) return SEC_FAIL("out of memory");
    const int status = parse_restated(kernel, op, signature, of_op);
    free(of_op);
    return status;
}

/* The parser has made a dimension of an attribute that is no whole number. */
static int check_sizing_attributes(const secant_kernel *kernel, const sec_signature *signature) {
    const bool has_own_names =
        kernel->signature && strcmp(kernel->signature, sec_op_named(kernel->op, SECANT_F64)->signature) != 0;
    for (int d = 0; d < signature->dims && !has_own_names; d++)
        if (sec_find_attribute(signature, signature->dim[d].name) >= 0)
            return SEC_FAIL("the attribute %s sizes a tensor of the op, so it must be a whole number",
                            signature->dim[d].name);
    return 0;
}

static void mark_accumulators(const secant_kernel *kernel, sec_signature *signature) {
    for (int i = 0; i < signature->inputs && (kernel->flags & SECANT_ACCUMULATES); i++) {
        sec_spec *spec = &signature->tensor[i];
        spec->accumulates = sec_spec_has_gradient(spec) && !spec->sparse;
    }
}

int sec_kernel_signature(const secant_kernel *kernel, sec_signature *signature) {
    if (!kernel->forward) return SEC_FAIL("the descriptor has no .forward");
    if (!kernel->op && !kernel->signature) return SEC_FAIL("the descriptor has neither .signature nor .op");

    if (kernel->op) {
        SEC_TRY(signature_from_op(kernel, signature));
        SEC_TRY(check_sizing_attributes(kernel, signature));
        SEC_TRY(sec_signature_limit(signature, sec_op_named(kernel->op, SECANT_F64)->limits));
    } else {
        SEC_TRY(sec_signature_parse(signature, kernel->signature, kernel->attributes));
    }

    mark_accumulators(kernel, signature);
    SEC_TRY(sec_signature_limit(signature, kernel->limits));
    SEC_TRY(sec_signature_set_mutated(signature, kernel->mutates));
    return sec_signature_set_aliases(signature, kernel->aliases, kernel->dtype);
}
