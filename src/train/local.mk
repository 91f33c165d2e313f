app_sources += src/train/checkpoint.c src/train/checkpoint.h src/train/config.c src/train/config.h \
	src/train/graph.c src/train/graph.h src/train/model.c src/train/model.h src/train/optimizer.c \
	src/train/optimizer.h src/train/sample.c src/train/sample.h src/train/trainer.c src/train/trainer.h \
	src/train/whole.c src/train/whole.h
