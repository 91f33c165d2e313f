/* The table of the ops' well-known mistakes. Each one is checked as if it were a kernel, and must be named. */
#include "core/text.h"
#include "ops/mistakes/table.h"
#include "ops/op.h"
#include "verify/check.h"

static sec_kernel_result result;
#define TAP_MESSAGE result.finding.why
#include "tests/tap.h"

/* Runs a whole check of an op with a mistake in it. A fixed `size` for every dimension makes that quick. */
static void check(const sec_mistaken_op *op, sec_mistake_choice choice, int64_t size) {
    static sec_subject subject;
    const secant_kernel kernel = {
        .op = op->op,
        .dtype = SECANT_F64,
        .forward = op->forward,
        .backward = op->backward,
        .workspace = op->workspace,
        .attributes = "*",
        .user = &choice,
    };
    result = (sec_kernel_result){.verdict = SEC_ERROR};
    if (sec_subject_open(&subject, &kernel, NULL)) return;

    sec_constraints constraints = {
        .seed = 1, .is_quick = true, .stops_at_first = true, .has_values = size > 0, .values = SEC_ORDINARY};
    for (int d = 0; size > 0 && d < subject.signature.dims; d++) constraints.dim[d] = size + d;
    sec_check(&subject, &constraints, NULL, &result);
    sec_subject_close(&subject);
}

static void test_mistake(const sec_mistaken_op *op, const sec_mistake *mistake) {
    const double value = mistake->attribute ? 0.25 : 1.25 * mistake->usual_value;
    check(op, (sec_mistake_choice){.mistake = mistake, .value = value}, 0);

    char words[SEC_FINDING_TEXT_SIZE];
    SEC_PRINT(words, "%s gives if %s", op->op, mistake->description);
    if (sec_mistake_is_fitted(mistake)) SEC_APPEND(words, " %.9g", value);

    const bool is_named = result.finding.diagnosis == SEC_FORMULA && strstr(result.finding.why, words);
    OK(result.verdict == SEC_FINDING && is_named, "%s", words);
}

static void test_op(const sec_mistaken_op *op) {
    const sec_mistake *mistake = op->mistakes;
    for (; mistake->id != SEC_NO_MISTAKE; mistake++) test_mistake(op, mistake);

    check(op, (sec_mistake_choice){.mistake = mistake}, 5);
    OK(result.verdict == SEC_PASS, "with no mistake, %s agrees with its reference", op->op);
}

int main(void) {
    for (int k = 0; sec_op_at(k, SECANT_F64); k++) {
        const sec_mistaken_op *op = sec_mistakes_of(sec_op_at(k, SECANT_F64)->name);
        if (op) test_op(op);
    }
    return tap_done();
}
