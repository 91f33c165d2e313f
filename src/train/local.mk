include src/train/lower.mk

app_sources += \
	src/train/checkpoint.c \
	src/train/checkpoint.h \
	src/train/compare_step.c \
	src/train/compare_step.h \
	src/train/dni_fidelity.c \
	src/train/dni_fidelity.h \
	src/train/drift.c \
	src/train/drift.h \
	src/train/kernel_usage.c \
	src/train/kernel_usage.h \
	src/train/paired_tensors.c \
	src/train/paired_tensors.h \
	src/train/save_restore.c \
	src/train/save_restore.h \
	src/train/state/allreduce.c \
	src/train/state/allreduce.h \
	src/train/state/device_list.c \
	src/train/state/device_list.h \
	src/train/state/kernel_failure.c \
	src/train/state/kernel_failure.h \
	src/train/state/nan_incident.c \
	src/train/state/nan_incident.h \
	src/train/state/nan_trace.c \
	src/train/state/nan_trace.h \
	src/train/state/ranks.c \
	src/train/state/ranks.h \
	src/train/state/recurrent_scan.c \
	src/train/state/recurrent_scan.h \
	src/train/state/replica.c \
	src/train/state/replica.h \
	src/train/state/shards.c \
	src/train/state/shards.h \
	src/train/state/sparse_window.c \
	src/train/state/sparse_window.h \
	src/train/state/state.c \
	src/train/state/state.h \
	src/train/step/pipelined.c \
	src/train/step/pipelined.h \
	src/train/step/shared.c \
	src/train/step/shared.h \
	src/train/step/step.c \
	src/train/step/step.h \
	src/train/step/synchronous.c \
	src/train/step/synchronous.h \
	src/train/trainer.c \
	src/train/trainer.h \
	src/train/validate.c \
	src/train/validate.h

if HAVE_MPI
pkglib_LTLIBRARIES = secant-mpi.la
secant_mpi_la_SOURCES = src/train/state/mpi/module.c src/train/state/mpi/module.h
secant_mpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
secant_mpi_la_LIBADD = $(MPI_LIBS)
secant_mpi_la_LDFLAGS = -module -avoid-version
endif
