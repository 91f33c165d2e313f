check_PROGRAMS = tests/api tests/core tests/device tests/oracle tests/planted
LDADD = $(app_libraries)
tests_api_LDADD = libsecant.la
script_tests = tests/gpu_kernels.t tests/gpu_faults.t tests/gpu_training.t \
	tests/bundle.t tests/compare.t tests/guard.t tests/python.t tests/nightly.t tests/kernels.t tests/zoo.t tests/plugins.t tests/saved.t tests/formats.t tests/diff.t tests/inspect.t \
	tests/dni.t tests/parallel.t tests/tasks.t tests/damage.t tests/import.t tests/manual.t tests/checkpoint.t tests/install.t tests/train.t tests/usage.t
TESTS = $(script_tests) $(check_PROGRAMS)
EXTRA_DIST += $(script_tests) tests/files.py tests/harness.py tests/samples.py tests/simulator.py tests/stand_ins.py tests/tap.h

TEST_EXTENSIONS = .t
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/.aux/tap-driver.sh --comments
T_LOG_DRIVER = $(LOG_DRIVER)
AM_TESTS_ENVIRONMENT = export SECANT='$(abs_builddir)/secant' PYTHONDONTWRITEBYTECODE=1;

.PHONY: lint-flags
lint-flags:
	@echo $(AM_CPPFLAGS) $(MPI_CFLAGS) -std=c11 -fopenmp-simd
