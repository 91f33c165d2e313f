/* The devices that one rank trains on, as --devices names them. */
#ifndef SEC_TRAIN_STATE_DEVICE_LIST_H
#define SEC_TRAIN_STATE_DEVICE_LIST_H

#include "device/device.h"
#include "train/model/config.h"

enum { SEC_MAX_DEVICES = 64 };

/* It starts as {0}. All its devices have the same runtime. */
typedef struct {
    sec_device device[SEC_MAX_DEVICES];
    int count;
} sec_device_list;

/* Opens the devices of a configuration, for a job of `ranks` processes, and fills in what the configuration leaves to
 * them: the threads and the dtype. The list must stay at its address, and is to be closed even if this fails. */
int sec_device_list_open(sec_device_list *list, sec_config *config, const sec_backend *const *backends, int ranks,
                         sec_pool *pool);

/* Waits for the computing on every device, and returns the earliest failure. */
int sec_device_list_finish(sec_device_list *list);

/* Waits for both streams of every device, whatever fails, so that the memory that they use can be released. */
void sec_device_list_drain(sec_device_list *list);

/* Closes every device. */
void sec_device_list_close(sec_device_list *list);

/* Returns how many devices a list such as "cpu:0,cpu:1" names. */
int sec_count_device_names(const char *names);

#endif
