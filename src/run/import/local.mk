app_sources += \
	src/run/import/import.c \
	src/run/import/import.h
