app_sources += \
	src/run/nightly/entry_report.c \
	src/run/nightly/entry_report.h \
	src/run/nightly/entry_run.c \
	src/run/nightly/entry_run.h \
	src/run/nightly/heat_map.c \
	src/run/nightly/heat_map.h \
	src/run/nightly/history.c \
	src/run/nightly/history.h \
	src/run/nightly/ini.c \
	src/run/nightly/ini.h \
	src/run/nightly/machine.c \
	src/run/nightly/machine.h \
	src/run/nightly/nightly.c \
	src/run/nightly/nightly.h \
	src/run/nightly/output.c \
	src/run/nightly/output.h \
	src/run/nightly/phase.c \
	src/run/nightly/phase.h \
	src/run/nightly/suite.c \
	src/run/nightly/suite.h \
	src/run/nightly/trend.c \
	src/run/nightly/trend.h
