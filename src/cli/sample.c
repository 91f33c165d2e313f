/* secant sample: generates text from a checkpoint. */
#include "train/sample.h"

#include "cli/command.h"
#include "run/common/backends.h"

static const sec_option flags[] = {
    {
        .name = "length",
        .value = "N",
        .help = "the number of bytes to generate",
        .kind = SEC_WHOLE,
        .offset = offsetof(sec_sampling, length),
        .min = 0,
        .max = 1e9,
    },
    {
        .name = "prime",
        .value = "TEXT",
        .help = "what the text starts with",
        .kind = SEC_WORD,
        .offset = offsetof(sec_sampling, prime),
    },
    {
        .name = "temperature",
        .value = "X",
        .help = "below 1 favours likely bytes, and 0 always takes the likeliest",
        .kind = SEC_NUMBER,
        .offset = offsetof(sec_sampling, temperature),
        .min = 0,
        .max = 1e6,
    },
    {
        .name = "seed",
        .value = "N",
        .help = "the seed of the random choices",
        .kind = SEC_WHOLE,
        .offset = offsetof(sec_sampling, seed),
        .min = 0,
        .max = 0x1p63,
    },
    {0},
};

static void set_defaults(void *settings) {
    sec_sampling *defaults = settings;
    *defaults = (sec_sampling){.length = 500, .seed = 1, .temperature = 1};
}

static int generate_on_cpu(sec_checkpoint *checkpoint, const sec_sampling *sampling, char *generated) {
    sec_device device = {0};
    int status = sec_device_open(&device, sec_backends, "cpu", 1);
    if (status == 0) status = sec_sample(checkpoint, &device, sampling, generated);

    sec_device_close(&device);
    return status;
}

static int generate(const char *path, const sec_sampling *sampling, char *generated) {
    sec_checkpoint checkpoint;
    int status = sec_checkpoint_open(&checkpoint, path);
    if (status == 0) status = sec_checkpoint_verify(&checkpoint);
    if (status == 0) status = generate_on_cpu(&checkpoint, sampling, generated);

    sec_checkpoint_close(&checkpoint);
    return status;
}

static int print_text(sec_printer *printer, const char *text, size_t length) {
    FILE *body = sec_printer_body(printer, true);
    if (!body) return SEC_FAILED;

    fwrite(text, 1, length, body);
    fclose(body);
    return 0;
}

static int run(sec_invocation *invocation) {
    sec_sampling *sampling = invocation->settings;
    sec_report *report = &invocation->report;
    if (!sampling->prime) sampling->prime = "";

    const size_t length = strlen(sampling->prime) + (size_t)sampling->length;
    char *text = SEC_NEW(&report->pool, char, (int64_t)length + 1);
    if (!text) return SEC_FAILED;

    char *after_prime = stpcpy(text, sampling->prime);
    const int status = generate(invocation->operands.item[0], sampling, after_prime);

    /* A checkpoint that is damaged, or whose model gives a NaN, is a finding and not an error. */
    const bool is_finding = status == SEC_FOUND || status == SEC_DAMAGED;
    if (status && !is_finding) return status;
    SEC_TRY(print_text(&invocation->printer, text, is_finding ? 0 : length));

    report->judges_nothing = true;
    report->brief = true;
    sec_result *result = sec_result_begin(report, "sample");
    if (is_finding) sec_put_text(result, "message", "%s", sec_message());
    sec_result_add(report, result, is_finding ? SEC_FINDING : SEC_PASS);
    return 0;
}

const sec_command sec_sample_command = {
    .name = "sample",
    .operands = "FILE",
    .summary = "generate text from a checkpoint",
    .min_operands = 1,
    .max_operands = 1,
    .file_operands = 1,
    .flags = {{.rows = flags}},
    .settings_size = sizeof(sec_sampling),
    .defaults = set_defaults,
    .run = run,
};
