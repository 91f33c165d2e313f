/* Opens the devices of a training run, and refuses lists of devices that cannot train together. */
#include "train/state/device_list.h"

#include "cpu/cpu.h"

int sec_count_device_names(const char *names) {
    int count = 1;
    for (const char *letter = names; *letter; letter++)
        if (*letter == ',') count++;
    return count;
}

static int check_count(const sec_config *config, int devices, int ranks) {
    if (devices > SEC_MAX_DEVICES) return SEC_FAIL("--devices takes at most %d devices", SEC_MAX_DEVICES);
    if (config->parallel != SEC_BY_LAYERS) return 0;

    if (ranks > 1) return SEC_FAIL("--parallel layers needs one process; MPI splits the batch");
    if (devices > config->layers) return SEC_FAIL("--parallel layers needs at least one layer for each device");
    return 0;
}

/* Cuts the first name off a list that is separated by commas, and returns it without the spaces around it. */
static char *take_name(char **names) {
    char *name = strsep(names, ",");
    name += strspn(name, " ");
    name[strcspn(name, " ")] = 0;
    return name;
}

static int check_compatible(const sec_config *config, const sec_device *first, const sec_device *other) {
    if (config->parallel == SEC_BY_DATA && other->backend != first->backend)
        return SEC_FAIL("--devices %s mixes kinds of device, whose replicas would not stay identical", config->devices);
    if (other->backend->runtime != first->backend->runtime)
        return SEC_FAIL("--devices %s mixes CPUs and GPUs", config->devices);
    return 0;
}

/* Returns whether a device can train in a dtype. One that has the LSTM in a dtype has the other ops in it too. */
static bool can_train_in(const sec_device *device, secant_dtype dtype) {
    return sec_backend_kernel(device->backend, device, "lstm", dtype) != NULL;
}

static int choose_dtype(sec_config *config, const sec_device *device) {
    const bool may_widen = config->takes_own_dtype && config->dtype == SECANT_F32;
    if (!config->dtype || (may_widen && !can_train_in(device, SECANT_F32))) config->dtype = device->backend->dtype;

    const sec_dtype_info *dtype = sec_dtype(config->dtype);
    if (dtype->size < sec_dtype(SECANT_F32)->size)
        return SEC_FAIL("training takes --dtype f32 or f64, not %s", dtype->name);

    if (config->precision != SEC_MIXED_PRODUCTS) return 0;

    /* A side of a comparison that is the reference ignores the precision. */
    if (!can_train_in(device, SECANT_F32) && !config->takes_own_dtype)
        return SEC_FAIL("--precision bf16 is for training in f32, which device %s lacks; give --precision full",
                        device->name);
    if (can_train_in(device, SECANT_F32) && config->dtype != SECANT_F32)
        return SEC_FAIL("--precision bf16 is for training in f32, and not in %s", dtype->name);
    return 0;
}

int sec_device_list_open(sec_device_list *list, sec_config *config, const sec_backend *const *backends, int ranks,
                         sec_pool *pool) {
    char *names = sec_pool_print(pool, "%s", config->devices);
    if (!names) return SEC_FAILED;

    const int count = sec_count_device_names(names);
    SEC_TRY(check_count(config, count, ranks));
    if (!config->threads) config->threads = SEC_MAX(1, sec_cpu_cores() / count);

    const sec_device_options options = {
        .threads = (int)config->threads,
        .has_bf16_products = config->precision == SEC_MIXED_PRODUCTS,
        .has_short_products = sec_config_spans(config, count) > 1,
    };
    for (int d = 0; d < count; d++) {
        SEC_TRY(sec_device_open_with(&list->device[d], backends, take_name(&names), options));
        SEC_TRY(check_compatible(config, &list->device[0], &list->device[d]));
        list->count++;
    }
    return choose_dtype(config, &list->device[0]);
}

int sec_device_list_finish(sec_device_list *list) {
    for (int d = 0; d < list->count; d++) SEC_TRY(sec_device_finish(&list->device[d]));
    return 0;
}

void sec_device_list_drain(sec_device_list *list) {
    for (int d = 0; d < list->count; d++) {
        sec_device *device = &list->device[d];
        (void)sec_device_finish(device);
        (void)device->backend->runtime->finish(device->transfer);
    }
}

void sec_device_list_close(sec_device_list *list) {
    /* A device that was refused is open, but not counted. */
    for (int d = 0; d < SEC_MAX_DEVICES; d++) sec_device_close(&list->device[d]);
}
