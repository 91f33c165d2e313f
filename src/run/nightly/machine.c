#include "config.h"
#include "core/text.h"
#include "cpu/cpu.h"
#include "run/nightly/nightly.h"

#include <gnu/libc-version.h>
#include <gsl/gsl_version.h>
#include <hdf5.h>
#include <sys/utsname.h>

static void put_processor(sec_result *result) {
    char line[256] = "";
    const char *tier = "?", *name = NULL;
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && !name && fgets(line, sizeof line, file))
        if (strncmp(line, "model name", 10) == 0) name = strstr(line, ": ");
    if (file) fclose(file);
    (void)sec_cpu_tier(&tier);
    sec_put_text(result, "cpu", "%.*s%s%d cores, %s", name ? (int)strcspn(name + 2, "\n") : 0, name ? name + 2 : "",
                 name ? ", " : "", sec_cpu_cores(), tier);
}

void sec_put_machine(sec_result *result) {
    struct utsname system = {0};
    unsigned hdf5[3] = {0};
    uname(&system);
    H5get_libversion(&hdf5[0], &hdf5[1], &hdf5[2]);
    sec_put_text(result, "host", "%s", system.nodename);
    sec_put_text(result, "system", "%s %s %s", system.sysname, system.release, system.machine);
    put_processor(result);
    sec_put_text(result, "versions", "Secant %s, compiler %s, glibc %s, GSL %s, HDF5 %u.%u.%u, BLAS %s",
                 PACKAGE_VERSION, __VERSION__, gnu_get_libc_version(), gsl_version, hdf5[0], hdf5[1], hdf5[2],
                 sec_cpu_blas());
}
