#include "verify/exec/operand.h"

double *sec_array(const sec_arrays *arrays, const sec_operand *operand) {
    switch (operand->role) {
    case SEC_IN: return arrays->in[operand->index];
    case SEC_OUT: return arrays->out[operand->index];
    case SEC_DOUT: return arrays->dout[operand->index];
    case SEC_DIN: break;
    }
    return arrays->din[operand->index];
}

void sec_set_array(sec_arrays *arrays, const sec_operand *operand, double *values) {
    double **const fields[] = {
        [SEC_IN] = arrays->in, [SEC_OUT] = arrays->out, [SEC_DOUT] = arrays->dout, [SEC_DIN] = arrays->din};
    fields[operand->role][operand->index] = values;
}

int sec_allocate_arrays(sec_arrays *arrays, sec_operands list, sec_pool *pool) {
    SEC_EACH (operand, list) {
        double *values = SEC_NEW(pool, double, operand->count);
        if (!values) return SEC_FAILED;
        sec_set_array(arrays, operand, values);
    }
    return 0;
}

int sec_copy_arrays(sec_arrays *arrays, const sec_arrays *from, sec_operands list, sec_pool *pool) {
    SEC_TRY(sec_allocate_arrays(arrays, list, pool));

    SEC_EACH (operand, list) {
        const double *values = sec_array(from, operand);
        if (values) memcpy(sec_array(arrays, operand), values, (size_t)operand->count * sizeof *values);
    }
    return 0;
}
