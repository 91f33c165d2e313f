secant_SOURCES += \
	src/cli/allocation.c \
	src/cli/check.c \
	src/cli/command.c \
	src/cli/command.h \
	src/cli/compare.c \
	src/cli/devices.c \
	src/cli/diff.c \
	src/cli/flags.c \
	src/cli/flags.h \
	src/cli/import.c \
	src/cli/ls.c \
	src/cli/main.c \
	src/cli/new.c \
	src/cli/nightly.c \
	src/cli/progress.c \
	src/cli/progress.h \
	src/cli/sample.c \
	src/cli/scan.c \
	src/cli/show.c \
	src/cli/signals.c \
	src/cli/signals.h \
	src/cli/suite_commands.c \
	src/cli/suite_commands.h \
	src/cli/train.c \
	src/cli/training_flags.c \
	src/cli/training_flags.h

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = src/cli/secant.bash
