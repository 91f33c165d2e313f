app_sources += \
	src/run/common/amounts.c \
	src/run/common/amounts.h \
	src/run/common/backends.c \
	src/run/common/backends.h \
	src/run/common/child.c \
	src/run/common/child.h \
	src/run/common/compile.c \
	src/run/common/compile.h \
	src/run/common/embedded.h \
	src/run/common/entry_result.c \
	src/run/common/entry_result.h \
	src/run/common/json.c \
	src/run/common/json.h \
	src/run/common/name_glob.c \
	src/run/common/name_glob.h \
	src/run/common/python.c \
	src/run/common/python.h \
	src/run/common/saved_tensors.c \
	src/run/common/saved_tensors.h \
	src/run/common/series.c \
	src/run/common/series.h \
	src/run/common/tensor_summary.c \
	src/run/common/tensor_summary.h

embedded_files = $(pkginclude_HEADERS) $(templates) src/ops/real.h $(reference_sources)
nodist_libapp_a_SOURCES = src/run/common/embedded.c
CLEANFILES += src/run/common/embedded.c
EXTRA_DIST += src/run/common/embed.sh $(templates)

src/run/common/embedded.c: $(embedded_files) src/run/common/embed.sh
	$(AM_V_GEN)$(MKDIR_P) src/run/common && $(SHELL) $(srcdir)/src/run/common/embed.sh $(srcdir) $(embedded_files) >$@.new && mv $@.new $@
