app_sources += \
	src/run/nightly/heat.c \
	src/run/nightly/history.c \
	src/run/nightly/history.h \
	src/run/nightly/machine.c \
	src/run/nightly/nightly.c \
	src/run/nightly/nightly.h \
	src/run/nightly/outcome.c \
	src/run/nightly/suite.c \
	src/run/nightly/suite.h \
	src/run/nightly/task.c \
	src/run/nightly/task.h
