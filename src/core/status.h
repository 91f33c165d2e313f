/* Library functions return 0 or a status, and leave a one-line message for the calling thread. */
#ifndef SEC_CORE_STATUS_H
#define SEC_CORE_STATUS_H

enum {
    SEC_FAILED = -1,       /* any failure that has no status of its own */
    SEC_UNSUPPORTED = -2,  /* a kernel declined the case */
    SEC_KERNEL_ERROR = -3, /* a kernel reported a failure */
    SEC_DAMAGED = -4,      /* a file does not match its checksums */
    SEC_FOUND = -5,        /* a check stopped at a finding, which it has recorded */
    SEC_FAULTED = -6,      /* a kernel brought its device down, for the rest of this process */
    SEC_ABSENT = -7        /* there is no such device here */
};

enum { SEC_MESSAGE_SIZE = 1024 };

/* Has the compiler check the arguments of a function whose parameter at `position`, from 1, is a printf format. */
#define SEC_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

/* The number of elements of an array. */
#define SEC_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* These evaluate an argument twice. */
#define SEC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SEC_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Sets the message. The arguments may include sec_message(), to put context around it. */
void sec_set_message(const char *format, ...) SEC_PRINTF(1);

/* Returns the message that this thread set last. */
const char *sec_message(void);

/* Sets the message and yields `status`, as in `return SEC_STATUS(SEC_ABSENT, "no %s", name)`. */
#define SEC_STATUS(status, ...) (sec_set_message(__VA_ARGS__), (status))

/* Sets the message and yields SEC_FAILED. */
#define SEC_FAIL(...) SEC_STATUS(SEC_FAILED, __VA_ARGS__)

/* If a call fails, returns its status from the calling function. Only for functions that have nothing to release. */
#define SEC_TRY(call)                                                                                                  \
    do {                                                                                                               \
        int status_ = (call);                                                                                          \
        if (status_) return status_;                                                                                   \
    } while (0)

#endif
