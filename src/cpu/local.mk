# The back end, which is compiled once.
app_sources += \
	src/cpu/blas.c \
	src/cpu/blas.h \
	src/cpu/cpu.c \
	src/cpu/cpu.h \
	src/cpu/team.c \
	src/cpu/team.h

# The tuned kernels: one source, built as a convenience library for each tier and float type. Those that take matrix
# products are also built for mixed precision.
product_sources = \
	src/cpu/distinct.c \
	src/cpu/distinct.h \
	src/cpu/factors.h \
	src/cpu/linear.c \
	src/cpu/lstm/backward.c \
	src/cpu/lstm/backward.h \
	src/cpu/lstm/forward.c \
	src/cpu/lstm/forward.h \
	src/cpu/lstm/layer.c \
	src/cpu/lstm/layer.h \
	src/cpu/lstm/lstm.c \
	src/cpu/prefetch.h \
	src/cpu/product.c \
	src/cpu/product.h \
	src/cpu/row_sum.c \
	src/cpu/row_sum.h \
	src/cpu/table.c \
	src/cpu/table.h \
	src/cpu/tier.h \
	src/cpu/tile.c \
	src/cpu/tile.h \
	src/cpu/vector.h \
	src/cpu/vector_math.h

tuned_sources = \
	$(product_sources) \
	src/cpu/batch_norm.c \
	src/cpu/clip.c \
	src/cpu/cross_entropy.c \
	src/cpu/embedding.c \
	src/cpu/relu.c \
	src/cpu/rows.c \
	src/cpu/scan.c \
	src/cpu/sigmoid_cross_entropy.c \
	src/cpu/squared_error.c \
	src/cpu/update.c

tuned_cflags = $(AM_CFLAGS) -ffp-contract=fast -fno-math-errno -ftree-vectorize
avx2_cflags = $(tuned_cflags) -DSEC_TIER_AVX2 -mavx2 -mfma
avx512_cflags = $(tuned_cflags) -DSEC_TIER_AVX512 -mavx512f -mavx512dq -mavx512vl -mfma -mprfchw \
	-mprefer-vector-width=512
bf16_cflags = -DSEC_REAL_F32 -DSEC_BF16_PRODUCTS

tuned_libraries = libbaseline32.a libbaseline64.a libbaseline16.a
libbaseline16_a_SOURCES = $(product_sources)
libbaseline16_a_CFLAGS = $(tuned_cflags) $(bf16_cflags)
libbaseline32_a_SOURCES = $(tuned_sources)
libbaseline32_a_CFLAGS = $(tuned_cflags) -DSEC_REAL_F32
libbaseline64_a_SOURCES = $(tuned_sources)
libbaseline64_a_CFLAGS = $(tuned_cflags)

if X86_64
tuned_libraries += libavx2_32.a libavx2_64.a libavx512_32.a libavx512_64.a libavx2_16.a libavx512_16.a libavx512_dot.a
libavx2_16_a_SOURCES = $(product_sources)
libavx2_16_a_CFLAGS = $(avx2_cflags) $(bf16_cflags)
libavx512_16_a_SOURCES = $(product_sources)
libavx512_16_a_CFLAGS = $(avx512_cflags) $(bf16_cflags)
libavx512_dot_a_SOURCES = $(product_sources)
libavx512_dot_a_CFLAGS = $(avx512_cflags) $(bf16_cflags) -DSEC_BF16_INSTRUCTIONS -mavx512bf16
libavx2_32_a_SOURCES = $(tuned_sources)
libavx2_32_a_CFLAGS = $(avx2_cflags) -DSEC_REAL_F32
libavx2_64_a_SOURCES = $(tuned_sources)
libavx2_64_a_CFLAGS = $(avx2_cflags)
libavx512_32_a_SOURCES = $(tuned_sources)
libavx512_32_a_CFLAGS = $(avx512_cflags) -DSEC_REAL_F32
libavx512_64_a_SOURCES = $(tuned_sources)
libavx512_64_a_CFLAGS = $(avx512_cflags)
endif

if AARCH64
tuned_libraries += libneon32.a libneon64.a libneon16.a libneon_dot.a
libneon16_a_SOURCES = $(product_sources)
libneon16_a_CFLAGS = $(tuned_cflags) -DSEC_TIER_NEON $(bf16_cflags)
libneon_dot_a_SOURCES = $(product_sources)
libneon_dot_a_CFLAGS = $(tuned_cflags) -DSEC_TIER_NEON $(bf16_cflags) -DSEC_BF16_INSTRUCTIONS -march=armv8.2-a+bf16
libneon32_a_SOURCES = $(tuned_sources)
libneon32_a_CFLAGS = $(tuned_cflags) -DSEC_TIER_NEON -DSEC_REAL_F32
libneon64_a_SOURCES = $(tuned_sources)
libneon64_a_CFLAGS = $(tuned_cflags) -DSEC_TIER_NEON
endif
