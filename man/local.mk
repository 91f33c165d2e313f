man_pages = \
	man/libsecant.3 \
	man/secant-architecture.7 \
	man/secant-check.1 \
	man/secant-compare.1 \
	man/secant-devices.1 \
	man/secant-diff.1 \
	man/secant-dni.7 \
	man/secant-figures.7 \
	man/secant-files.5 \
	man/secant-glossary.7 \
	man/secant-gpu.7 \
	man/secant-guide-checkpoints.7 \
	man/secant-guide-kernel.7 \
	man/secant-guide-model.7 \
	man/secant-guide-nightly.7 \
	man/secant-import.1 \
	man/secant-kernel.3 \
	man/secant-limits.7 \
	man/secant-ls.1 \
	man/secant-method.7 \
	man/secant-models.3 \
	man/secant-new.1 \
	man/secant-nightly.1 \
	man/secant-parallel.7 \
	man/secant-python.3 \
	man/secant-sample.1 \
	man/secant-scan.1 \
	man/secant-show.1 \
	man/secant-tasks.7 \
	man/secant-train.1 \
	man/secant.1
EXTRA_DIST += README.md $(man_pages:=.md)

if HAVE_LOWDOWN
man_MANS = $(man_pages)
CLEANFILES += $(man_pages)

$(man_pages): %: %.md
	$(AM_V_GEN)$(MKDIR_P) man && $(LOWDOWN) -s -Tman --out-no-smarty -M title=$(basename $(@F)) \
		-M section=$(subst .,,$(suffix $@)) -M source='$(PACKAGE_STRING)' -M date=' ' -o $@ $<
endif
