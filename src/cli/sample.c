#include "train/sample.h"

#include "cli/command.h"
#include "run/common/backends.h"

#define AT(field) .offset = offsetof(sec_sampling, field)

static const sec_option flags[] = {
    {"length", "N", "bytes to generate", SEC_WHOLE, AT(length), 0, 1e9},
    {"prime", "TEXT", "what the text starts with", SEC_WORD, AT(prime)},
    {"temperature", "X", "below 1 is tamer, and 0 takes the likeliest byte", SEC_NUMBER, AT(temperature), 0, 1e6},
    {"seed", "N", "the seed of the draws", SEC_WHOLE, AT(seed), 0, 0x1p63},
    {0}};

static void defaults(void *s) { *(sec_sampling *)s = (sec_sampling){.length = 500, .seed = 1, .temperature = 1}; }

static int run(sec_invocation *call) {
    sec_sampling *s = call->settings;
    sec_report *report = &call->report;
    sec_checkpoint checkpoint;
    sec_device device = {0};
    if (!s->prime) s->prime = "";
    const size_t primed = strlen(s->prime);
    char *text = SEC_NEW(&report->pool, char, (int64_t)primed + s->length + 1);
    if (!text) return SEC_FAILED;
    int status = sec_checkpoint_open(&checkpoint, call->operands.item[0]);
    if (!status) status = sec_checkpoint_verify(&checkpoint);
    if (!status) status = sec_device_open(&device, sec_backends, "cpu", 1);
    if (!status) status = sec_sample(&checkpoint, &device, s, stpcpy(text, s->prime));
    sec_device_close(&device);
    sec_checkpoint_close(&checkpoint);
    if (status && status != SEC_FOUND && status != SEC_DAMAGED) return status;
    FILE *out = sec_printer_body(&call->printer, true);
    if (!out) return SEC_FAILED;
    if (!status) fwrite(text, 1, primed + (size_t)s->length, out);
    fclose(out);
    sec_result *result = sec_result_begin(report, "sample");
    if (status) sec_put_text(result, "message", "%s", sec_message());
    report->judges_nothing = report->brief = true;
    sec_result_add(report, result, status ? SEC_FINDING : SEC_PASS);
    return 0;
}

const sec_command sec_sample_command = {
    "sample", "FILE", "generate text from a checkpoint", 1, 1, false, {{flags, 0}}, sizeof(sec_sampling),
    defaults, run};
