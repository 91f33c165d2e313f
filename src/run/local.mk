app_sources += src/run/backends.c src/run/backends.h src/run/check.c src/run/check.h src/run/check_result.c \
	src/run/compile.c src/run/compile.h src/run/diff.c src/run/diff.h src/run/diff_explain.c src/run/diff_names.c \
	src/run/diff_values.c src/run/embedded.h src/run/fixture.c src/run/fixture.h src/run/import.c src/run/import.h \
	src/run/inspect.h src/run/isolate.c src/run/isolate.h src/run/ls.c src/run/saved.c src/run/scaffold.c \
	src/run/scaffold.h src/run/scan.c src/run/show.c src/run/show.h src/run/show_run.c src/run/show_values.c \
	src/run/survey.c src/run/survey.h src/run/train.c src/run/train.h src/run/training.c src/run/training.h \
	src/run/compare.c src/run/compare.h src/run/drift.c src/run/incident.c src/run/series.c src/run/series.h \
	src/run/train_result.c src/run/train_state.h
app_sources += src/run/nightly/heat.c src/run/nightly/history.c src/run/nightly/history.h src/run/nightly/machine.c \
	src/run/nightly/nightly.c src/run/nightly/nightly.h src/run/nightly/outcome.c src/run/nightly/suite.c \
	src/run/nightly/suite.h src/run/nightly/task.c src/run/nightly/task.h

templates = src/run/templates/call.cu src/run/templates/plugin.c src/run/templates/plugin.cu
embedded_files = $(pkginclude_HEADERS) $(templates) src/ops/real.h $(reference_sources)
nodist_libapp_a_SOURCES = src/run/embedded.c
CLEANFILES += src/run/embedded.c
EXTRA_DIST += src/run/embed.sh $(templates)

src/run/embedded.c: $(embedded_files) src/run/embed.sh
	$(AM_V_GEN)$(MKDIR_P) src/run && $(SHELL) $(srcdir)/src/run/embed.sh $(srcdir) $(embedded_files) >$@.new && mv $@.new $@
