app_sources += src/train/audit.c src/train/audit.h src/train/call.c src/train/call.h src/train/guard.c \
	src/train/overlay.c src/train/overlay.h src/train/pairing.c src/train/pairing.h \
	src/train/checkpoint.c src/train/checkpoint.h src/train/config.c src/train/config.h \
	src/train/exchange.c src/train/fidelity.c src/train/graph.c src/train/graph.h src/train/lockstep.c \
	src/train/model.c src/train/model.h src/train/module.c src/train/module.h src/train/net.c src/train/net.h \
	src/train/optimizer.c src/train/optimizer.h src/train/pipeline.c src/train/ranks.c src/train/ranks.h \
	src/train/sample.c src/train/sample.h src/train/traffic.c src/train/step.c src/train/trainer.c src/train/trainer.h \
	src/train/validate.c src/train/whole.c src/train/whole.h

if HAVE_MPI
pkglib_LTLIBRARIES = secant-mpi.la
secant_mpi_la_SOURCES = src/train/mpi/module.c
secant_mpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
secant_mpi_la_LIBADD = $(MPI_LIBS)
secant_mpi_la_LDFLAGS = -module -avoid-version
endif
