include src/train/lower.mk

app_sources += \
	src/train/checkpoint.c \
	src/train/checkpoint.h \
	src/train/compare_step.c \
	src/train/compare_step.h \
	src/train/dni_fidelity.c \
	src/train/state/allreduce.c \
	src/train/state/nan_trace.c \
	src/train/state/ranks.c \
	src/train/state/ranks.h \
	src/train/step/pipelined.c \
	src/train/step/step.c \
	src/train/step/synchronous.c \
	src/train/trainer.c \
	src/train/trainer.h \
	src/train/validate.c

if HAVE_MPI
pkglib_LTLIBRARIES = secant-mpi.la
secant_mpi_la_SOURCES = src/train/state/mpi/module.c
secant_mpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
secant_mpi_la_LIBADD = $(MPI_LIBS)
secant_mpi_la_LDFLAGS = -module -avoid-version
endif
