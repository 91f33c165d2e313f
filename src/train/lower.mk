# The graphs, the model and the instruments, on which the trainer is built.
app_sources += \
	src/train/graph/graph.c \
	src/train/graph/graph.h \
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
	src/train/model/config.c \
	src/train/model/config.h \
	src/train/model/config_json.c \
	src/train/model/config_json.h \
	src/train/model/dni.c \
	src/train/model/dni.h \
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
