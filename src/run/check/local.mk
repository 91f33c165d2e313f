app_sources += \
	src/run/check/check.c \
	src/run/check/check.h \
	src/run/check/check_kernel.c \
	src/run/check/check_kernel.h \
	src/run/check/check_result.c \
	src/run/check/check_result.h \
	src/run/check/inputs_file.c \
	src/run/check/inputs_file.h \
	src/run/check/isolate.c \
	src/run/check/isolate.h \
	src/run/check/job.h \
	src/run/check/load_log.c \
	src/run/check/load_log.h \
	src/run/check/loaded_target.c \
	src/run/check/loaded_target.h \
	src/run/check/mailbox.h \
	src/run/check/quarantine.c \
	src/run/check/quarantine.h \
	src/run/check/replay.c \
	src/run/check/replay.h \
	src/run/check/serve.c \
	src/run/check/serve.h \
	src/run/check/settings.h \
	src/run/check/target.h
