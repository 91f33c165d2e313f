/* Describes this machine, and the libraries that this process uses. */
#include "run/nightly/machine.h"

#include "config.h"
#include "core/text.h"
#include "cpu/cpu.h"

#include <gnu/libc-version.h>
#include <gsl/gsl_version.h>
#include <hdf5.h>
#include <sys/utsname.h>

/* Appends the processor's model and a comma, if Linux names one. */
static void append_processor_model(char *text, size_t size) {
    static const char key[] = "model name";
    static const char separator[] = ": ";

    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file) return;

    char line[256];
    while (fgets(line, sizeof line, file)) {
        const char *value = strstr(line, separator);
        if (!value || strncmp(line, key, strlen(key)) != 0) continue;

        value += strlen(separator);
        sec_append(text, size, "%.*s, ", (int)strcspn(value, "\n"), value);
        break;
    }
    fclose(file);
}

static void put_processor(sec_result *result) {
    char model[256] = "";
    append_processor_model(model, sizeof model);

    const char *tier = "?";
    (void)sec_cpu_tier(&tier);
    sec_put_text(result, "cpu", "%s%d cores, %s", model, sec_cpu_cores(), tier);
}

static void put_versions(sec_result *result) {
    unsigned hdf5_major = 0;
    unsigned hdf5_minor = 0;
    unsigned hdf5_release = 0;
    H5get_libversion(&hdf5_major, &hdf5_minor, &hdf5_release);

    sec_put_text(result, "versions", "Secant %s, compiler %s, glibc %s, GSL %s, HDF5 %u.%u.%u, BLAS %s",
                 PACKAGE_VERSION, __VERSION__, gnu_get_libc_version(), gsl_version, hdf5_major, hdf5_minor,
                 hdf5_release, sec_cpu_blas());
}

void sec_put_machine(sec_result *result) {
    struct utsname system = {0};
    uname(&system);
    sec_put_text(result, "host", "%s", system.nodename);
    sec_put_text(result, "system", "%s %s %s", system.sysname, system.release, system.machine);

    put_processor(result);
    put_versions(result);
}
