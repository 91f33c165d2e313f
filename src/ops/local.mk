checker_sources += src/ops/adam.h src/ops/op.c src/ops/op.h src/ops/parse.c src/ops/real.h src/ops/signature.c src/ops/signature.h

# The references: one source, built for each precision. They round as they are written, with no fused multiply-add.
reference_sources = src/ops/activation.c src/ops/attention.c src/ops/cross_entropy.c src/ops/embedding.c \
	src/ops/gru.c src/ops/linear.c src/ops/lstm.c src/ops/lstm_stack.c src/ops/matmul.c src/ops/norm.c src/ops/rows.c \
	src/ops/sigmoid_cross_entropy.c src/ops/softmax.c src/ops/squared_error.c src/ops/table.c src/ops/update.c
reference_cflags = $(AM_CFLAGS) -ffp-contract=off -fno-math-errno

reference_libraries = libreference32.la libreference64.la libreference_wide.la
libreference32_la_SOURCES = $(reference_sources)
libreference32_la_CFLAGS = $(reference_cflags) -DSEC_REAL_F32
libreference64_la_SOURCES = $(reference_sources)
libreference64_la_CFLAGS = $(reference_cflags)
libreference_wide_la_SOURCES = $(reference_sources)
libreference_wide_la_CFLAGS = $(reference_cflags) -DSEC_REAL_WIDE
