app_sources += \
	src/run/diff/diff.c \
	src/run/diff/diff.h \
	src/run/diff/explain.c \
	src/run/diff/names.c \
	src/run/diff/values.c
