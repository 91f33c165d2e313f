# The graphs, the model and the instruments, on which the trainer is built.
app_sources += \
	src/train/graph/accumulator.c \
	src/train/graph/accumulator.h \
	src/train/graph/graph.c \
	src/train/graph/graph.h \
	src/train/graph/span_launch.c \
	src/train/graph/span_launch.h \
	src/train/graph/transfer.c \
	src/train/graph/transfer.h \
	src/train/instrument/audit.c \
	src/train/instrument/audit.h \
	src/train/instrument/call_record.c \
	src/train/instrument/call_record.h \
	src/train/instrument/incident.c \
	src/train/instrument/incident.h \
	src/train/instrument/plugin_adapter.c \
	src/train/instrument/plugin_adapter.h \
	src/train/instrument/plugin_set.c \
	src/train/instrument/plugin_set.h \
	src/train/instrument/table_rows.c \
	src/train/instrument/table_rows.h \
	src/train/model/config.c \
	src/train/model/config.h \
	src/train/model/config_json.c \
	src/train/model/config_json.h \
	src/train/model/dni.c \
	src/train/model/dni.h \
	src/train/model/head.c \
	src/train/model/head.h \
	src/train/model/model.c \
	src/train/model/model.h \
	src/train/model/model_kernel.c \
	src/train/model/model_kernel.h \
	src/train/model/net.c \
	src/train/model/net.h \
	src/train/model/net_run.c \
	src/train/model/net_run.h \
	src/train/model/optimizer.c \
	src/train/model/optimizer.h \
	src/train/sample.c \
	src/train/sample.h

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
	src/train/model/wavefront.c \
	src/train/model/wavefront.h \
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
pkglib_LTLIBRARIES += secant-mpi.la
secant_mpi_la_SOURCES = src/train/state/mpi/module.c src/train/state/mpi/module.h
secant_mpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
secant_mpi_la_LIBADD = $(MPI_LIBS)
secant_mpi_la_LDFLAGS = -module -avoid-version
endif
