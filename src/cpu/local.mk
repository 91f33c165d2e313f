# The tuned kernels: one source, built as a convenience library for each tier and float type.
tuned_sources = src/cpu/cross_entropy.c src/cpu/distinct.c src/cpu/distinct.h src/cpu/embedding.c src/cpu/linear.c src/cpu/lstm.c src/cpu/product.c \
	src/cpu/batch_norm.c src/cpu/rows.c src/cpu/table.c src/cpu/tile.c src/cpu/update.c
tuned_cflags = $(AM_CFLAGS) -ffp-contract=fast -fno-math-errno -ftree-vectorize
avx2_cflags = $(tuned_cflags) -DSEC_TIER_AVX2 -mavx2 -mfma
avx512_cflags = $(tuned_cflags) -DSEC_TIER_AVX512 -mavx512f -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512

app_sources += src/cpu/blas.h src/cpu/cpu.c src/cpu/cpu.h src/cpu/product.h src/cpu/team.c src/cpu/team.h \
	src/cpu/tier.h src/cpu/tile.h src/cpu/vector.h

tuned_libraries = libbaseline32.a libbaseline64.a
libbaseline32_a_SOURCES = $(tuned_sources)
libbaseline32_a_CFLAGS = $(tuned_cflags) -DSEC_REAL_F32
libbaseline64_a_SOURCES = $(tuned_sources)
libbaseline64_a_CFLAGS = $(tuned_cflags)

if X86_64
tuned_libraries += libavx2_32.a libavx2_64.a libavx512_32.a libavx512_64.a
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
tuned_libraries += libneon32.a libneon64.a
libneon32_a_SOURCES = $(tuned_sources)
libneon32_a_CFLAGS = $(tuned_cflags) -DSEC_TIER_NEON -DSEC_REAL_F32
libneon64_a_SOURCES = $(tuned_sources)
libneon64_a_CFLAGS = $(tuned_cflags) -DSEC_TIER_NEON
endif
