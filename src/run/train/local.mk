app_sources += \
	src/run/train/compare.c \
	src/run/train/compare.h \
	src/run/train/drift.c \
	src/run/train/incident.c \
	src/run/train/train.c \
	src/run/train/train.h \
	src/run/train/train_result.c \
	src/run/train/train_state.h \
	src/run/train/training.c \
	src/run/train/training.h
