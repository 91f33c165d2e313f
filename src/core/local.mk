checker_sources += \
	src/core/clock.h \
	src/core/compare.h \
	src/core/dtype.c \
	src/core/dtype.h \
	src/core/option.c \
	src/core/option.h \
	src/core/pool.c \
	src/core/pool.h \
	src/core/random.c \
	src/core/random.h \
	src/core/result.c \
	src/core/result.h \
	src/core/shortage.c \
	src/core/shortage.h \
	src/core/simd.h \
	src/core/status.c \
	src/core/status.h \
	src/core/tensor.c \
	src/core/tensor.h \
	src/core/text.c \
	src/core/text.h \
	src/core/threads.c \
	src/core/threads.h \
	src/core/worker.c \
	src/core/worker.h
