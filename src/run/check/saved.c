/* Loads a file of saved tensors, whose attributes may also be stored as scalars. */
#include "core/text.h"
#include "run/check/loaded_target.h"
#include "store/writer.h"
#include "verify/case/user_inputs.h"
#include "verify/exec/case_run.h"

#include <stdlib.h>

static const sec_entry *find(const sec_file *file, const char *group, const sec_signature *signature, int k,
                             bool is_result) {
    char name[512];
    SEC_PRINT(name, "%s%s", group + (*group == '/'), *group && group[strlen(group) - 1] != '/' ? "/" : "");
    sec_saved_name(signature, k, (k < signature->inputs) == is_result, name, sizeof name);
    const sec_entry *entry = sec_file_find(file, name);
    return entry && entry->kind == SEC_TENSOR ? entry : NULL;
}

int sec_saved_dtype(const sec_target *target, const sec_signature *signature, secant_dtype *dtype) {
    sec_file file;
    int status = sec_file_open(&file, target->inputs, NULL);
    *dtype = SECANT_F64;
    for (int k = 0; !status && k < signature->inputs + signature->outputs; k++) {
        const sec_entry *entry = find(&file, target->group, signature, k, true);
        if (entry && sec_is_kernel_dtype(entry->dtype) && sec_dtype(entry->dtype)->eps > sec_dtype(*dtype)->eps)
            *dtype = entry->dtype;
    }
    sec_file_close(&file);
    return status;
}

typedef struct {
    sec_fixture *fixture;
    sec_signature *signature;
    int tensors;
    int64_t *dim;
    sec_file file;
} loader;

static void infer_dims(const loader *l) {
    sec_user_shape given[SEC_MAX_TENSORS];
    for (int k = 0; k < l->tensors; k++) {
        const sec_entry *entry = find(&l->file, l->fixture->target.group, l->signature, k, k >= l->signature->inputs);
        given[k] = entry ? (sec_user_shape){true, entry->rank, entry->shape} : (sec_user_shape){0};
    }
    sec_infer_dims(l->signature, given, l->dim);
}

static int read_values(loader *l, int k, bool is_result, double **values) {
    const sec_entry *entry = find(&l->file, l->fixture->target.group, l->signature, k, is_result);
    if (!entry) return 0;
    int status = sec_check_user_shape(&l->signature->tensor[k], l->dim, (sec_user_shape){true, entry->rank, entry->shape});
    if (!status) SEC_TRY(sec_file_doubles(&l->file, entry, &l->fixture->pool, values));
    if (!status && !is_result && k < l->signature->inputs)
        status = sec_check_user_values(l->signature, k, l->dim, *values, entry->count);
    return status ? SEC_FAIL("%s in %s %s", entry->name, l->file.path, sec_message()) : 0;
}

static int read_attribute(loader *l, int a) {
    const char *name = l->signature->attribute[a].name, *text;
    const sec_entry *scalar = sec_file_find(&l->file, name);
    sec_constraints *plan = &l->fixture->plan;
    double *value = &plan->attribute[a];
    SEC_TRY(sec_file_attribute(&l->file, l->file.entry, name, &l->fixture->pool, &text));
    if (!text && scalar && scalar->count == 1) SEC_TRY(sec_file_doubles(&l->file, scalar, &l->fixture->pool, &value));
    if (text && !sec_parse_truth(text, value))
        return SEC_FAIL("the attribute %s in %s is '%s', which is not a number", name, l->file.path, text);
    plan->has_attribute[a] = text || value != &plan->attribute[a];
    plan->attribute[a] = *value;
    return 0;
}

/* Tensors that were saved apart may have types of their own, and an upstream gradient that is left out is zero. */
static int read_results(loader *l) {
    sec_fixture *f = l->fixture;
    bool has_gradient = false, has_upstream = false;
    for (int k = 0; k < l->tensors; k++) {
        sec_spec *spec = &l->signature->tensor[k];
        const bool is_input = k < l->signature->inputs;
        const sec_entry *value = find(&l->file, l->fixture->target.group, l->signature, k, !is_input),
                        *result = find(&l->file, l->fixture->target.group, l->signature, k, true);
        if (is_input && !value)
            return SEC_FAIL("%s lacks %s, an input of \"%s\"", l->file.path, spec->name, f->subject.kernel.signature);
        if (is_input && !(sec_spec_has_gradient(spec) && f->subject.kernel.backward)) result = NULL;
        if (result) SEC_TRY(read_values(l, k, true, is_input ? &f->results.din[k] : &f->results.out[k - l->signature->inputs]));
        if (value && !f->target.dtype && sec_spec_is_real(spec) && sec_is_kernel_dtype(value->dtype))
            spec->dtype = result && result->dtype != value->dtype ? 0 : value->dtype;
        has_gradient |= is_input && result;
        has_upstream |= !is_input && f->subject.given.dout[k - l->signature->inputs];
    }
    if (has_gradient && !has_upstream)
        return SEC_FAIL("%s has gradients of inputs, but not the upstream gradient behind them, grad/%s", l->file.path,
                        l->signature->tensor[l->signature->inputs].name);
    for (int k = l->signature->inputs; k < l->tensors; k++) {
        secant_tensor tensor;
        SEC_TRY(sec_spec_tensor(&l->signature->tensor[k], l->dim, SECANT_F64, &tensor));
        if (!f->subject.given.dout[k - l->signature->inputs] && !(f->subject.given.dout[k - l->signature->inputs] = SEC_NEW(&f->pool, double, secant_count(&tensor))))
            return SEC_FAILED;
    }
    return 0;
}

static int load(loader *l) {
    sec_subject *subject = &l->fixture->subject;
    bool has_input = false;
    SEC_TRY(sec_file_open(&l->file, l->fixture->target.inputs, NULL));
    if (!*l->fixture->target.group && l->fixture->target.kind != SEC_MODEL && sec_file_find(&l->file, "params/lstm0"))
        SEC_PRINT(l->fixture->target.group, "params/lstm0");
    infer_dims(l);
    for (int k = 0; k < l->tensors; k++) {
        double *values = NULL;
        SEC_TRY(read_values(l, k, false, &values));
        if (values) *(k < l->signature->inputs ? &subject->given.in[k] : &subject->given.dout[k - l->signature->inputs]) = values;
        has_input |= values && k < l->signature->inputs;
    }
    if (!has_input)
        return SEC_FAIL("%s has no tensor named like an input, such as %s", l->file.path, l->signature->tensor[0].name);
    for (int a = 0; a < l->signature->attributes; a++) SEC_TRY(read_attribute(l, a));
    return l->fixture->target.has_results ? read_results(l) : 0;
}

int sec_saved_load(sec_fixture *fixture) {
    sec_signature *signature = &fixture->subject.signature;
    loader l = {fixture, signature, signature->inputs + signature->outputs, fixture->plan.dim, {0}};
    int status = load(&l);
    sec_file_close(&l.file);
    return status;
}
