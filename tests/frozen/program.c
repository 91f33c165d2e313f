/* A program written against the first release of libsecant, to be linked with plugin.c. Never edit it. */
#include <math.h>
#include <secant/half.h>
#include <secant/secant.h>

extern const secant_plugin_info secant_plugin;

int main(void) {
    float x[2][2] = {{1, 2}, {NAN, 4}};
    const secant_tensor tensor = {x, SECANT_F32, 2, {2, 2}, {2, 1}};
    const secant_options options = {.shape = "n=3,d=4", .seed = 2};
    secant_scan_result scan;
    secant_result result;
    if (secant_scan(&tensor, 0, &scan) != SECANT_FAIL || scan.nan != 1 || scan.index[0] != 1 || scan.max != 4) return 1;
    if (secant_check(&secant_plugin.kernels[0], &options, &result) != SECANT_PASS || !(result.resolution < 1e-4))
        return 2;
    if (secant_check(&secant_plugin.kernels[1], &options, &result) != SECANT_FAIL || strcmp(result.tensor, "y") != 0)
        return 3;
    return !*secant_version();
}
