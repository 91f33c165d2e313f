#include "run/common/saved_tensors.h"

#include "core/text.h"
#include "store/writer.h"

void sec_saved_name(const sec_signature *signature, int tensor, bool is_gradient, char *name, size_t size) {
    const sec_spec *spec = &signature->tensor[tensor];
    const bool is_output_in_place = tensor >= signature->inputs && spec->in_place_with >= 0;
    sec_append(name, size, "%s%s%s", is_gradient ? "grad/" : "", is_output_in_place ? "out/" : "", spec->name);
}

static void write_operand(sec_writer *writer, const sec_signature *signature, const sec_operand *operand,
                          const char *group, secant_dtype dtype, const double *values) {
    const bool is_gradient = operand->role == SEC_DIN || operand->role == SEC_DOUT;
    char name[3 * SEC_NAME_SIZE];
    SEC_PRINT(name, "%s", group);
    sec_saved_name(signature, operand->tensor, is_gradient, name, sizeof name);

    secant_tensor tensor = operand->shape;
    tensor.dtype = dtype;
    sec_writer_doubles(writer, name, tensor, values);
}

/* Writes all that there is of one tensor of the signature. */
static void write_tensor(sec_writer *writer, const sec_case_run *run, int tensor) {
    const sec_signature *signature = &run->subject->signature;
    SEC_EACH (argument, run->arguments)
        if (argument->tensor == tensor)
            write_operand(writer, signature, argument, "", argument->shape.dtype, sec_array(&run->values, argument));
    if (!run->has_results) return;

    SEC_EACH (result, run->results) {
        if (result->tensor != tensor) continue;
        write_operand(writer, signature, result, "", result->shape.dtype, sec_array(&run->values, result));
        const double *expected = sec_array(&run->expected, result);
        if (expected) write_operand(writer, signature, result, "expected/", SECANT_F64, expected);
    }
}

static const char *signature_text(const sec_subject *subject) {
    if (subject->kernel.signature) return subject->kernel.signature;
    return subject->wide_reference ? subject->wide_reference->signature : subject->kernel.op;
}

int sec_saved_write(void *saving, const sec_case_run *run) {
    const sec_saving *destination = saving;
    const sec_signature *signature = &run->subject->signature;
    sec_writer writer;
    sec_writer_open(&writer);

    for (int tensor = 0; tensor < signature->inputs + signature->outputs; tensor++) write_tensor(&writer, run, tensor);
    for (int a = 0; a < signature->attributes; a++)
        sec_writer_real(&writer, signature->attribute[a].name, run->test_case->attribute[a]);
    sec_writer_text(&writer, "secant_kernel", destination->kernel);
    sec_writer_text(&writer, "secant_signature", signature_text(run->subject));
    return sec_writer_finish(&writer, destination->path);
}
