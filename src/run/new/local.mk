app_sources += \
	src/run/new/adapter.c \
	src/run/new/adapter.h \
	src/run/new/excerpt.c \
	src/run/new/excerpt.h \
	src/run/new/identifiers.c \
	src/run/new/identifiers.h \
	src/run/new/scaffold.c \
	src/run/new/scaffold.h \
	src/run/new/tokens.c \
	src/run/new/tokens.h \
	src/run/new/translate.c \
	src/run/new/translate.h

templates = \
	src/run/new/templates/plugin.c \
	src/run/new/templates/plugin.cu \
	src/run/new/templates/prologue.c \
	src/run/new/templates/prologue.cu
