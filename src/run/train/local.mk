app_sources += \
	src/run/train/compare.c \
	src/run/train/compare.h \
	src/run/train/curve.c \
	src/run/train/curve.h \
	src/run/train/incident.c \
	src/run/train/incident.h \
	src/run/train/loss_plot.c \
	src/run/train/loss_plot.h \
	src/run/train/output.c \
	src/run/train/output.h \
	src/run/train/tallies.c \
	src/run/train/tallies.h \
	src/run/train/train.c \
	src/run/train/train.h \
	src/run/train/train_result.c \
	src/run/train/train_result.h \
	src/run/train/training.c \
	src/run/train/training.h
