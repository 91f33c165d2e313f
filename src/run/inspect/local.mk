app_sources += \
	src/run/inspect/fold.c \
	src/run/inspect/fold.h \
	src/run/inspect/growth.c \
	src/run/inspect/growth.h \
	src/run/inspect/history.c \
	src/run/inspect/history.h \
	src/run/inspect/ls.c \
	src/run/inspect/ls.h \
	src/run/inspect/scan.c \
	src/run/inspect/scan.h \
	src/run/inspect/show.c \
	src/run/inspect/show.h \
	src/run/inspect/show_checkpoint.c \
	src/run/inspect/show_checkpoint.h \
	src/run/inspect/steps.c \
	src/run/inspect/steps.h \
	src/run/inspect/story.c \
	src/run/inspect/story.h \
	src/run/inspect/tensor_view.c \
	src/run/inspect/tensor_view.h
