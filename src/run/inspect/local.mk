app_sources += \
	src/run/inspect/inspect.h \
	src/run/inspect/ls.c \
	src/run/inspect/scan.c \
	src/run/inspect/show.c \
	src/run/inspect/show.h \
	src/run/inspect/show_run.c \
	src/run/inspect/show_values.c
