app_sources += \
	src/run/diff/attributes.c \
	src/run/diff/attributes.h \
	src/run/diff/diff.c \
	src/run/diff/diff.h \
	src/run/diff/explain.c \
	src/run/diff/explain.h \
	src/run/diff/names.c \
	src/run/diff/names.h \
	src/run/diff/pair.c \
	src/run/diff/pair.h \
	src/run/diff/ranking.c \
	src/run/diff/ranking.h \
	src/run/diff/renames.c \
	src/run/diff/renames.h \
	src/run/diff/settings.c \
	src/run/diff/settings.h \
	src/run/diff/values.c \
	src/run/diff/values.h
