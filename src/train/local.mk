app_sources += \
	src/train/checkpoint.c \
	src/train/checkpoint.h \
	src/train/compare_step.c \
	src/train/compare_step.h \
	src/train/dni_fidelity.c \
	src/train/graph/graph.c \
	src/train/graph/graph.h \
	src/train/graph/transfer.c \
	src/train/instrument/audit.c \
	src/train/instrument/audit.h \
	src/train/instrument/call_record.c \
	src/train/instrument/call_record.h \
	src/train/instrument/plugin_kernels.c \
	src/train/instrument/plugin_kernels.h \
	src/train/model/config.c \
	src/train/model/config.h \
	src/train/model/dni.c \
	src/train/model/dni.h \
	src/train/model/model.c \
	src/train/model/model.h \
	src/train/model/model_kernel.c \
	src/train/model/model_kernel.h \
	src/train/model/net.c \
	src/train/model/net.h \
	src/train/model/optimizer.c \
	src/train/model/optimizer.h \
	src/train/sample.c \
	src/train/sample.h \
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
