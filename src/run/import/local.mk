app_sources += \
	src/run/import/convert.c \
	src/run/import/convert.h \
	src/run/import/find_layers.c \
	src/run/import/find_layers.h \
	src/run/import/import.c \
	src/run/import/import.h \
	src/run/import/layer_order.c \
	src/run/import/layer_order.h \
	src/run/import/lstm_layer.h
