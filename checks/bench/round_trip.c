/* Prints the nanoseconds that a cache line takes to go from one core to another, and back. */
#include "core/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WARM_UP_TRIPS = 1000, /* these give the threads time to reach two cores */
    TIMED_TRIPS = 20000
};

static atomic_bool is_with_partner;

static void *send_back(void *unused) {
    (void)unused;
    for (int trip = 0; trip < WARM_UP_TRIPS + TIMED_TRIPS; trip++) {
        while (!atomic_load(&is_with_partner)) continue;
        atomic_store(&is_with_partner, 0);
    }
    return NULL;
}

static void send_and_wait(int trips) {
    for (int trip = 0; trip < trips; trip++) {
        atomic_store(&is_with_partner, 1);
        while (atomic_load(&is_with_partner)) continue;
    }
}

int main(void) {
    pthread_t partner;
    if (pthread_create(&partner, NULL, send_back, NULL) != 0) return EXIT_FAILURE;
    send_and_wait(WARM_UP_TRIPS);

    const double start = sec_now();
    send_and_wait(TIMED_TRIPS);
    printf("%.0f\n", 1e9 * (sec_now() - start) / TIMED_TRIPS);

    pthread_join(partner, NULL);
    return EXIT_SUCCESS;
}
