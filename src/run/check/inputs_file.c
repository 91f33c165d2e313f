/* Matches the tensors of a user's file with those of a signature, checks their shapes and values, and reads them. */
#include "run/check/inputs_file.h"

#include "core/text.h"
#include "run/common/saved_tensors.h"
#include "store/file.h"
#include "verify/case/user_inputs.h"

/* A checkpoint that is given as inputs, with no --group, supplies the weights of its first layer. */
static const char FIRST_LAYER_GROUP[] = "params/lstm0";

/* A group of an open file, in which tensors are found by their position in a signature. */
typedef struct {
    sec_file file;
    const char *group;
    const sec_signature *signature;
} tensor_source;

typedef struct {
    tensor_source source;
    const sec_target *target;
    sec_subject *subject;
    sec_constraints *constraints;
    sec_pool *pool;
} inputs_reader;

static int tensor_count(const sec_signature *signature) {
    return signature->inputs + signature->outputs;
}

/* Returns the stored value or gradient of a tensor of the signature, or NULL. */
static const sec_entry *find_stored(const tensor_source *source, int tensor, bool is_gradient) {
    const char *group = source->group;
    const bool needs_slash = *group && group[strlen(group) - 1] != '/';
    if (*group == '/') group++;

    char name[512];
    SEC_PRINT(name, "%s%s", group, needs_slash ? "/" : "");
    sec_saved_name(source->signature, tensor, is_gradient, name, sizeof name);

    const sec_entry *entry = sec_file_find(&source->file, name);
    return entry && entry->kind == SEC_TENSOR ? entry : NULL;
}

static const sec_entry *find_value(const tensor_source *source, int tensor) {
    return find_stored(source, tensor, false);
}

static const sec_entry *find_gradient(const tensor_source *source, int tensor) {
    return find_stored(source, tensor, true);
}

/* `entry` may be NULL, and `dtype` 0 for none yet. */
static secant_dtype less_precise(secant_dtype dtype, const sec_entry *entry) {
    if (!entry || !sec_is_kernel_dtype(entry->dtype)) return dtype;
    return sec_dtype(entry->dtype)->eps > sec_dtype(dtype)->eps ? entry->dtype : dtype;
}

/* Results in fp8 or in integers do not tell what they were computed in, so then the inputs must. */
static secant_dtype least_precise_result_dtype(const tensor_source *source) {
    const int inputs = source->signature->inputs;
    secant_dtype of_results = 0;
    for (int k = 0; k < tensor_count(source->signature); k++)
        of_results = less_precise(of_results, k < inputs ? find_gradient(source, k) : find_value(source, k));
    if (of_results) return of_results;

    secant_dtype of_inputs = SECANT_F64;
    for (int k = 0; k < inputs; k++) of_inputs = less_precise(of_inputs, find_value(source, k));
    return of_inputs;
}

int sec_inputs_file_dtype(const sec_target *target, const sec_signature *signature, secant_dtype *dtype) {
    tensor_source source = {.group = target->group, .signature = signature};
    const int status = sec_file_open(&source.file, target->inputs, NULL);
    if (status == 0) *dtype = least_precise_result_dtype(&source);

    sec_file_close(&source.file);
    return status;
}

/* `entry` may be NULL. */
static sec_user_shape shape_of(const sec_entry *entry) {
    if (!entry) return (sec_user_shape){.is_present = false};
    return (sec_user_shape){.is_present = true, .rank = entry->rank, .shape = entry->shape};
}

static void infer_dims(const tensor_source *source, sec_constraints *constraints) {
    sec_user_shape shapes[SEC_MAX_TENSORS];
    for (int k = 0; k < tensor_count(source->signature); k++) shapes[k] = shape_of(find_value(source, k));
    sec_infer_dims(source->signature, shapes, constraints);
}

/* Fails with the current message, after the name of the stored tensor that it is about. */
static int fail_about(const inputs_reader *reader, const sec_entry *entry) {
    return SEC_FAIL("%s in %s %s", entry->name, reader->source.file.path, sec_message());
}

static bool holds_bits_of_fp8(const sec_spec *spec, const sec_entry *entry) {
    return sec_is_fp8(spec->dtype) && entry->dtype == SECANT_U8;
}

/* Fails with the current message about a shape, and names the attributes that the right one follows from. */
static int fail_about_shape(const inputs_reader *reader, const sec_entry *entry, const sec_spec *spec) {
    const sec_signature *signature = reader->source.signature;
    char attributes[256] = "";
    for (int a = 0; a < signature->attributes; a++)
        if (sec_spec_uses_attribute(spec, a))
            SEC_APPEND(attributes, "%s%s=%g", *attributes ? "," : "", signature->attribute[a].name,
                       reader->constraints->attribute[a]);

    if (*attributes) sec_set_message("%s at %s; --attr sets others", sec_message(), attributes);
    return fail_about(reader, entry);
}

/* Reads a stored tensor, which must have the shape of the signature's `tensor`. NumPy has no fp8, so bytes
 * may stand for that. */
static int read_tensor(inputs_reader *reader, const sec_entry *entry, int tensor, double **values) {
    const sec_spec *spec = &reader->source.signature->tensor[tensor];
    if (sec_check_user_shape(spec, sec_fixed_sizes(reader->constraints), shape_of(entry)))
        return fail_about_shape(reader, entry, spec);
    SEC_TRY(sec_file_read_doubles(&reader->source.file, entry, reader->pool, values));

    for (int64_t i = 0; i < entry->count && holds_bits_of_fp8(spec, entry); i++) {
        const uint8_t bits = (uint8_t)(*values)[i];
        sec_to_double(&(*values)[i], &bits, spec->dtype, 1);
    }
    return 0;
}

/* Reads the inputs that the file has, and counts them. */
static int read_inputs(inputs_reader *reader, int *count) {
    const sec_signature *signature = reader->source.signature;
    *count = 0;
    for (int input = 0; input < signature->inputs; input++) {
        const sec_entry *entry = find_value(&reader->source, input);
        if (!entry) continue;

        double **values = &reader->subject->given.in[input];
        SEC_TRY(read_tensor(reader, entry, input, values));
        if (sec_check_user_values(signature, input, reader->constraints, *values, entry->count))
            return fail_about(reader, entry);
        *count += 1;
    }
    return 0;
}

static int read_upstream_gradients(inputs_reader *reader) {
    const sec_signature *signature = reader->source.signature;
    for (int output = 0; output < signature->outputs; output++) {
        const int tensor = signature->inputs + output;
        const sec_entry *entry = find_gradient(&reader->source, tensor);
        if (entry) SEC_TRY(read_tensor(reader, entry, tensor, &reader->subject->given.dout[output]));
    }
    return 0;
}

/* Fixes an attribute of the op, if the file has it. */
static int read_attribute(inputs_reader *reader, int attribute) {
    sec_file *file = &reader->source.file;
    const char *name = reader->source.signature->attribute[attribute].name;
    const sec_entry *root = &file->entry[0];

    const char *text;
    SEC_TRY(sec_file_attribute(file, root, name, reader->pool, &text));
    const sec_entry *scalar = sec_file_find(file, name);

    double value;
    if (text) {
        if (!sec_parse_truth(text, &value))
            return SEC_FAIL("the attribute %s in %s is '%s', which is not a number", name, file->path, text);
    } else if (scalar && scalar->count == 1) {
        double *values;
        SEC_TRY(sec_file_read_doubles(file, scalar, reader->pool, &values));
        value = values[0];
    } else {
        return 0;
    }

    reader->constraints->has_attribute[attribute] = true;
    reader->constraints->attribute[attribute] = value;
    return 0;
}

/* The user's attributes take the place of the file's. One that this kernel lacks is the command's to report. */
static int fix_attributes(inputs_reader *reader) {
    const sec_signature *signature = reader->source.signature;
    for (int attribute = 0; attribute < signature->attributes; attribute++) SEC_TRY(read_attribute(reader, attribute));

    const char *chosen = reader->target->attributes;
    const int status = *chosen ? sec_constrain_attributes(signature, reader->constraints, chosen) : 0;
    return status == SEC_UNSUPPORTED ? 0 : status;
}

/* Gives a tensor of the signature the dtype in which its `value` is stored, since the tensors of one call may each have
 * their own. If its `gradient`, which may be NULL, is stored in another dtype, it gets the kernel's. With --dtype,
 * nothing changes. */
static void adopt_stored_dtype(inputs_reader *reader, int tensor, const sec_entry *value, const sec_entry *gradient) {
    sec_spec *spec = &reader->subject->signature.tensor[tensor];
    if (!sec_spec_is_real(spec) || !sec_is_tensor_dtype(value->dtype)) return;

    /* Quantised data is what it is, whatever the dtype of the kernel that reads it. */
    if (!sec_is_kernel_dtype(value->dtype)) {
        const bool is_quantised = sec_dtype(value->dtype)->size == 1 && value->dtype != SECANT_BOOL;
        if (is_quantised && !gradient && !holds_bits_of_fp8(spec, value)) spec->dtype = value->dtype;
        return;
    }
    if (reader->target->dtype && !sec_is_fp8(spec->dtype)) return;
    if (sec_is_fp8(spec->dtype)) spec->constant = true;

    const bool dtypes_differ = gradient && gradient->dtype != value->dtype;
    spec->dtype = dtypes_differ ? 0 : value->dtype;
}

/* Reads the gradients of the inputs, as far as the file has them. It must have every input. */
static int read_input_gradients(inputs_reader *reader, sec_arrays *results) {
    const tensor_source *source = &reader->source;
    for (int input = 0; input < source->signature->inputs; input++) {
        const sec_entry *value = find_value(source, input);
        if (!value)
            return SEC_FAIL("%s lacks %s, an input of \"%s\"", source->file.path, source->signature->tensor[input].name,
                            reader->subject->kernel.signature ? reader->subject->kernel.signature
                                                              : reader->subject->kernel.op);

        const bool has_gradient = sec_subject_differentiates(reader->subject, input);
        const sec_entry *gradient = has_gradient ? find_gradient(source, input) : NULL;
        if (gradient) SEC_TRY(read_tensor(reader, gradient, input, &results->din[input]));
        adopt_stored_dtype(reader, input, value, gradient);
    }
    return 0;
}

static int read_outputs(inputs_reader *reader, sec_arrays *results) {
    const sec_signature *signature = reader->source.signature;
    for (int output = 0; output < signature->outputs; output++) {
        const int tensor = signature->inputs + output;
        const sec_entry *value = find_value(&reader->source, tensor);
        if (!value) continue;

        SEC_TRY(read_tensor(reader, value, tensor, &results->out[output]));
        adopt_stored_dtype(reader, tensor, value, NULL);
    }
    return 0;
}

static bool has_any(double *const *arrays, int count) {
    for (int k = 0; k < count; k++)
        if (arrays[k]) return true;
    return false;
}

/* Makes zeros for each upstream gradient that the file leaves out. */
static int fill_upstream_gradients(inputs_reader *reader) {
    const sec_signature *signature = reader->source.signature;
    double **upstream = reader->subject->given.dout;
    for (int output = 0; output < signature->outputs; output++) {
        const sec_spec *spec = &signature->tensor[signature->inputs + output];
        secant_tensor tensor;
        SEC_TRY(sec_spec_tensor(spec, sec_fixed_sizes(reader->constraints), SECANT_F64, &tensor));
        if (upstream[output]) continue;

        upstream[output] = SEC_NEW(reader->pool, double, secant_count(&tensor));
        if (!upstream[output]) return SEC_FAILED;
    }
    return 0;
}

static int read_results(inputs_reader *reader, sec_arrays *results) {
    const sec_signature *signature = reader->source.signature;
    SEC_TRY(read_input_gradients(reader, results));
    SEC_TRY(read_outputs(reader, results));

    if (has_any(results->din, signature->inputs) && !has_any(reader->subject->given.dout, signature->outputs))
        return SEC_FAIL("%s has gradients of inputs, but not the upstream gradient behind them, grad/%s",
                        reader->source.file.path, signature->tensor[signature->inputs].name);

    return fill_upstream_gradients(reader);
}

static int read_file(inputs_reader *reader, sec_arrays *results) {
    tensor_source *source = &reader->source;
    const sec_target *target = reader->target;
    SEC_TRY(sec_file_open(&source->file, target->inputs, NULL));

    const bool may_choose_group = !*target->group && target->kind != SEC_TARGET_CHECKPOINT;
    if (may_choose_group && sec_file_find(&source->file, FIRST_LAYER_GROUP)) source->group = FIRST_LAYER_GROUP;

    SEC_TRY(fix_attributes(reader));

    int inputs_found;
    infer_dims(source, reader->constraints);
    SEC_TRY(read_inputs(reader, &inputs_found));
    SEC_TRY(read_upstream_gradients(reader));
    if (inputs_found == 0)
        return SEC_FAIL("%s has no tensor named like an input, such as %s", source->file.path,
                        source->signature->tensor[0].name);

    return target->has_results ? read_results(reader, results) : 0;
}

int sec_inputs_file_read(const sec_target *target, sec_subject *subject, sec_constraints *constraints,
                         sec_arrays *results, sec_pool *pool) {
    inputs_reader reader = {
        .source = {.group = target->group, .signature = &subject->signature},
        .target = target,
        .subject = subject,
        .constraints = constraints,
        .pool = pool,
    };
    const int status = read_file(&reader, results);
    sec_file_close(&reader.source.file);
    return status;
}
