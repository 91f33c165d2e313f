app_sources += datasets/dataset.c datasets/dataset.h datasets/text.c
