app_sources += \
	src/run/new/scaffold.c \
	src/run/new/scaffold.h

templates = src/run/new/templates/call.cu src/run/new/templates/plugin.c src/run/new/templates/plugin.cu
