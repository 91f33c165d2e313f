app_sources += datasets/copy.c datasets/dataset.c datasets/dataset.h datasets/examples.c datasets/examples.h \
	datasets/images.c datasets/labelled.c datasets/labelled.h datasets/sentiment.c datasets/table.c datasets/text.c
