app_sources += \
	src/run/check/check.c \
	src/run/check/check.h \
	src/run/check/check_result.c \
	src/run/check/isolate.c \
	src/run/check/isolate.h \
	src/run/check/loaded_target.c \
	src/run/check/loaded_target.h \
	src/run/check/saved.c
