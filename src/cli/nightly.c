#include "run/nightly/nightly.h"

#include "cli/command.h"
#include "core/text.h"
#include "ops/op.h"
#include "run/common/backends.h"
#include "run/train/compare.h"
#include "store/replace.h"

#include <limits.h>
#include <stdlib.h>

#define AT(field) .offset = offsetof(sec_nightly_settings, field)

static const sec_option flags[] = {
    {"out", "DIR", "where the reports and the history go", SEC_WORD, AT(out)},
    {"jobs", "N", "entries that run at once; also -j", SEC_WHOLE, AT(jobs), 1, 1024},
    {"seed", "N", "the seed of an earlier run, in place of a fresh one", SEC_WHOLE, AT(seed), 0, 0x1p62},
    {0}};

static void defaults(void *s) { *(sec_nightly_settings *)s = (sec_nightly_settings){.jobs = 1, .seed = -1}; }

static int vet_devices(const char *list) {
    sec_device named;
    for (char name[64]; list && *list; list += strcspn(list, ","), list += strspn(list, ", ")) {
        SEC_PRINT(name, "%.*s", (int)strcspn(list, ", "), list);
        SEC_TRY(sec_device_name(&named, sec_backends, name));
    }
    return 0;
}

/* The settings of both commands start with these flags. */
static int vet_training(const sec_invocation *call, bool compares) {
    sec_training_flags *training = call->settings;
    sec_training_take(call, training);
    if (compares) SEC_TRY(sec_compare_check_flags(training));
    if (training->resume) return 0;
    sec_config_apply_defaults(&training->config, training->given);
    return sec_config_check(&training->config);
}

static int vet_call(const sec_words *words, sec_invocation *call) {
    const sec_command *command;
    SEC_TRY(sec_find_command(words->item[0], &command));
    if (command == &sec_nightly_command) return SEC_FAIL("a suite cannot run nightly");
    if (!(call->settings = sec_pool_alloc(&call->report.pool, 1, command->size))) return SEC_FAILED;
    if (command->defaults) command->defaults(call->settings);
    SEC_TRY(sec_parse_flags(command, words->count - 1, (char *const *)words->item + 1, call));
    if (call->help || sec_flag_value(words, "--list")) return SEC_FAIL("--help and --list check nothing");
    if (command == &sec_compare_command || command == &sec_train_command)
        SEC_TRY(vet_training(call, command == &sec_compare_command));
    for (int k = 0; command == &sec_check_command && k < call->operands.count; k++)
        if (!strpbrk(call->operands.item[k], "./") && !sec_op_named(call->operands.item[k], SECANT_F64))
            return sec_no_such_op(call->operands.item[k]);
    for (int k = 0; (command == &sec_compare_command || command == &sec_devices_command) && k < call->operands.count;
         k++)
        SEC_TRY(vet_devices(call->operands.item[k]));
    SEC_TRY(vet_devices(sec_flag_value(words, "--device")));
    return vet_devices(sec_flag_value(words, "--devices"));
}

static int vet(const sec_words *words) {
    sec_invocation call = {0};
    const int status = vet_call(words, &call);
    sec_report_free(&call.report);
    return status;
}

static int publish(sec_report *report, const char *folder) {
    static const char *const files[] = {[SEC_AS_TAP] = "results.tap",
                                        [SEC_AS_JSON] = "results.json",
                                        [SEC_AS_JUNIT] = "results.xml",
                                        [SEC_AS_HTML] = "report.html"};
    int status = 0;
    for (int format = SEC_AS_TAP; !status && format <= SEC_AS_HTML; format++) {
        char path[PATH_MAX];
        size_t size;
        char *text = sec_report_text(report, format, &size);
        SEC_PRINT(path, "%s/%s", folder, files[format]);
        status = text ? sec_replace_file(path, text, size) : SEC_FAIL("out of memory");
        free(text);
    }
    return status;
}

static int run(sec_invocation *call) {
    sec_nightly_settings *s = call->settings;
    if (!s->out) return SEC_FAIL("nightly needs --out DIR");
    s->vet = vet;
    s->publish = publish;
    s->stop = &sec_stop_signal;
    sec_catch_stop(true);
    return sec_run_nightly(s, call->operands.count ? call->operands.item[0] : NULL, &call->report);
}

const sec_command sec_nightly_command = {"nightly",
                                         "[SUITE]",
                                         "run a suite of checks, and keep their history",
                                         0,
                                         1,
                                         false,
                                         {{flags, 0}},
                                         sizeof(sec_nightly_settings),
                                         defaults,
                                         run};
