/* Works out what each target is, and goes through those of its kernels that the flags select. */
#include "run/check/check.h"

#include "core/text.h"
#include "ops/op.h"
#include "run/check/check_kernel.h"
#include "run/check/check_result.h"
#include "run/check/python_task.h"
#include "run/common/backends.h"
#include "run/common/compile.h"
#include "store/replace.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static sec_target make_target(const sec_check_settings *settings, sec_target_kind kind, const char *path) {
    sec_target target = {.kind = kind, .dtype = settings->dtype, .threads = (int)settings->threads};
    target.has_bf16_products = settings->precision && strcmp(settings->precision, "bf16") == 0;
    SEC_PRINT(target.path, "%s", path);
    SEC_PRINT(target.device, "%s", or_empty(settings->device));
    SEC_PRINT(target.inputs, "%s", or_empty(settings->inputs));
    SEC_PRINT(target.group, "%s", or_empty(settings->group));
    SEC_PRINT(target.save, "%s", settings->write_inputs ? settings->write_inputs : or_empty(settings->save));

    for (int k = 0; k < settings->attributes.count; k++)
        SEC_APPEND(target.attributes, "%s%s", k ? "," : "", settings->attributes.item[k]);
    return target;
}

static bool is_selected(const sec_kernel_info *info, const sec_check_settings *settings, const char *only_op) {
    if (only_op && strcmp(info->op, only_op) != 0) return false;
    if (settings->kernel && strcmp(info->name, settings->kernel) != 0) return false;
    return !settings->dtype || info->dtype == settings->dtype;
}

static void report_load_failure(sec_check_job *job, int status) {
    job->matched_kernels++;
    sec_add_load_failure(job, status);
}

/* Checks the kernels of a target in turn. With `only_op`, which may be NULL, it checks only those of that op. */
static int check_kernels(sec_check_job *job, sec_target target, const char *only_op) {
    const sec_kernel_info *info = &job->isolate.info;
    for (target.kernel_index = 0;; target.kernel_index++) {
        const int status = sec_isolate_load(&job->isolate, &target);

        /* A damaged checkpoint is one finding about the whole target. */
        if (status == SEC_DAMAGED) {
            report_load_failure(job, status);
            return 0;
        }

        if (!info->exists) {
            if (status && target.kind == SEC_TARGET_OWN_OP) return SEC_FAIL("%s: %s", job->settings->op, sec_message());
            if (status && target.kind == SEC_TARGET_PLUGIN) return SEC_FAIL("%s: %s", job->target_name, sec_message());
            return status;
        }
        if (!is_selected(info, job->settings, only_op)) continue;

        if (status) {
            report_load_failure(job, status);
        } else {
            SEC_TRY(sec_check_loaded_kernel(job));
        }
    }
}

static int check_on_every_device(sec_check_job *job, const char *only_op) {
    sec_target target = make_target(job->settings, SEC_TARGET_BUILT_IN, "");
    for (int k = 0; sec_backends[k]; k++) {
        SEC_PRINT(target.device, "%s", sec_backends[k]->name);
        const int status = check_kernels(job, target, only_op);
        if (status && status != SEC_ABSENT) return status;
    }
    return 0;
}

/* Checks the built-in kernels of an op, however the user has spelt its name; or with NULL, those of every op. */
static int check_built_in(sec_check_job *job, const char *op_name) {
    const sec_check_settings *settings = job->settings;
    const char *op = op_name ? sec_op_named(op_name, SECANT_F64)->name : NULL;
    job->target_name = NULL;

    if (settings->write_inputs) {
        if (!op) return SEC_FAIL("--write-inputs needs an op or a plug-in");
        return check_kernels(job, make_target(settings, SEC_TARGET_OP, op), NULL);
    }

    if (!settings->device) return check_on_every_device(job, op);
    return check_kernels(job, make_target(settings, SEC_TARGET_BUILT_IN, ""), op);
}

/* Checks the kernels of a target whose path is that of a plug-in, which may have to be compiled first. */
static int check_plugin(sec_check_job *job, sec_target target) {
    const char *device = job->settings->device;
    target.is_emulated = device && sec_gpu_kind_of(device).emulator;
    if (!sec_is_source(target.path)) return check_kernels(job, target, NULL);

    sec_build build;
    int status = sec_compile(&build, target.path, &job->settings->compiler_flags, device);
    if (status == 0) {
        target.is_emulated = build.is_emulated;
        SEC_PRINT(target.path, "%s", build.library);
        status = check_kernels(job, target, NULL);
    }

    sec_build_remove(&build);
    return status;
}

/* No op has a dot or a slash in its name. */
static bool names_a_file(const char *word) {
    return strpbrk(word, "./") != NULL;
}

/* `path` is that of a file of results, or NULL for --write-inputs. */
static int check_own_op(sec_check_job *job, const char *path) {
    sec_target target = make_target(job->settings, SEC_TARGET_OWN_OP, job->settings->op);
    SEC_PRINT(target.kernel_name, "%s", or_empty(job->settings->kernel));
    SEC_PRINT(target.inputs, "%s", or_empty(path));
    target.has_results = path != NULL;
    return check_plugin(job, target);
}

static int check_results_file(sec_check_job *job, const char *path) {
    if (names_a_file(job->settings->op)) return check_own_op(job, path);

    sec_target target = make_target(job->settings, SEC_TARGET_OP, job->settings->op);
    SEC_PRINT(target.inputs, "%s", path);
    target.has_results = true;
    return check_kernels(job, target, NULL);
}

/* Whether a file is named like a shared library, or starts like one. */
static bool is_library(const char *path) {
    const char *suffix = strrchr(path, '.');
    if (suffix && strcmp(suffix, ".so") == 0) return true;

    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) return false;

    char magic[SELFMAG];
    const ssize_t bytes = read(fd, magic, sizeof magic);
    close(fd);
    return bytes == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static int check_file(sec_check_job *job, const char *path) {
    const sec_check_settings *settings = job->settings;
    job->target_name = path;

    struct stat file_status;
    if (stat(path, &file_status) != 0) {
        const bool is_meant_as_op = errno == ENOENT && !names_a_file(path) && !settings->op;
        return is_meant_as_op ? sec_no_such_op(path) : SEC_FAIL("cannot read %s: %s", path, strerror(errno));
    }

    if (settings->op) return check_results_file(job, path);
    if (sec_is_source(path) || is_library(path))
        return check_plugin(job, make_target(settings, SEC_TARGET_PLUGIN, path));
    return check_kernels(job, make_target(settings, SEC_TARGET_CHECKPOINT, path), NULL);
}

/* Says why the flags selected no kernel of a target. A name that fits no kernel is a mistake, while a dtype or a device
 * that has none gives a skip. */
static int explain_no_kernel(const sec_check_job *job, const char *operand) {
    const sec_check_settings *settings = job->settings;
    const char *dtype = settings->dtype ? sec_dtype(settings->dtype)->name : "";

    if (*job->flag_mismatch) return SEC_FAIL("%s", job->flag_mismatch);
    if (settings->kernel)
        return SEC_FAIL("%s has no kernel named %s%s%s", operand ? operand : "this build", settings->kernel,
                        *dtype ? " in " : "", dtype);

    sec_result *result = sec_result_begin(job->report, operand ? operand : "built-in kernels");
    sec_put_text(result, "message", "there is no %s%skernel%s%s", dtype, *dtype ? " " : "",
                 settings->device ? " on " : "", or_empty(settings->device));
    sec_result_add(job->report, result, SEC_SKIP);
    return 0;
}

/* `operand` is NULL if the user named no target. */
static int check_operand(sec_check_job *job, const char *operand) {
    const char *op_flag = job->settings->op;
    job->matched_kernels = 0;
    job->flag_mismatch[0] = 0;

    if (!operand && op_flag && names_a_file(op_flag)) {
        SEC_TRY(check_own_op(job, NULL));
    } else if (!operand) {
        SEC_TRY(check_built_in(job, op_flag));
    } else if (!op_flag && sec_op_named(operand, SECANT_F64)) {
        SEC_TRY(check_built_in(job, operand));
    } else {
        SEC_TRY(check_file(job, operand));
    }
    return job->matched_kernels == 0 ? explain_no_kernel(job, operand) : 0;
}

/* Checks one target with a worker of its own, and records it in the report if that cannot be done. */
static void check_target(sec_check_job *job, const char *operand) {
    if (check_operand(job, operand)) sec_report_error(job->report, sec_message());
    sec_isolate_restart(&job->isolate);
}

static int try_device(const char *name) {
    sec_device device;
    SEC_TRY(sec_device_open(&device, sec_backends, name, 1));
    sec_device_close(&device);
    return 0;
}

/* Finds the mistakes in the flags that show before any target is loaded. */
static int validate_settings(const sec_check_settings *settings, int target_count) {
    if (settings->op) {
        const bool is_plugin = names_a_file(settings->op);
        if (is_plugin && access(settings->op, R_OK) != 0)
            return SEC_FAIL("cannot read %s: %s", settings->op, strerror(errno));
        if (!is_plugin && !sec_op_named(settings->op, SECANT_F64)) return sec_no_such_op(settings->op);
        if (target_count == 0 && !settings->write_inputs)
            return SEC_FAIL("--op needs the FILE of tensors to judge, or --write-inputs");
        if (target_count > 0 && (settings->inputs || settings->write_inputs))
            return SEC_FAIL("--op FILE takes its inputs from FILE");
    }
    if (settings->write_inputs && target_count > 1) return SEC_FAIL("--write-inputs takes one target");

    sec_constraints constraints = {0};
    SEC_TRY(sec_constrain_values(&constraints, settings->values));

    sec_declared_precision declared;
    SEC_TRY(sec_parse_declared_precision(settings->precision, &declared));
    if (settings->save) SEC_TRY(sec_can_replace(settings->save, 0));
    if (settings->device) SEC_TRY(try_device(settings->device));
    return 0;
}

int sec_run_check(const sec_check_settings *settings, const sec_words *targets, sec_report *report) {
    static const char *const qualifiers[] = {"dtype", "device", NULL};
    report->qualifiers = qualifiers;
    if (sec_has_python_target(targets)) return sec_check_python_task(settings, targets, report);
    SEC_TRY(validate_settings(settings, targets->count));

    sec_check_job *job = SEC_NEW(&report->pool, sec_check_job, 1);
    if (!job) return SEC_FAILED;

    job->settings = settings;
    job->report = report;
    job->isolate.in_process = settings->no_isolate;
    job->isolate.timeout = settings->timeout;

    if (targets->count == 0) check_target(job, NULL);
    for (int k = 0; k < targets->count; k++) check_target(job, targets->item[k]);

    sec_isolate_close(&job->isolate);
    return 0;
}
