app_sources += src/store/decode.c src/store/decode.h \
	src/store/file.c src/store/file.h src/store/format.h src/store/h5.h src/store/h5_library.c \
	src/store/h5_list.c src/store/h5_text.c src/store/h5_types.c src/store/hdf5.c src/store/npy.c src/store/raw.c \
	src/store/raw.h src/store/replace.c src/store/replace.h src/store/safetensors.c src/store/seal.c \
	src/store/seal.h src/store/slice.c src/store/slice.h src/store/tiles.c src/store/tiles.h src/store/writer.c \
	src/store/writer.h src/store/zip.c
