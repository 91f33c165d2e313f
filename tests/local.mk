program_tests = tests/api tests/common_factor tests/core tests/device tests/mistakes tests/noise_model tests/oracle tests/pattern tests/planted \
	tests/properties tests/stencil tests/thorough tests/thresholds/main
check_PROGRAMS = $(program_tests) tests/emu_coverage tests/fuzz/replay
LDADD = $(app_libraries)

# This test has its own copy of each file that reads a threshold, in which the thresholds are variables.
tests_thresholds_main_CPPFLAGS = $(AM_CPPFLAGS) '-DSEC_THRESHOLD=__attribute__((weak))'
tests_thresholds_main_LDADD = libchecker.la
tests_thresholds_main_SOURCES = \
	src/verify/autograd.c \
	src/verify/case_checks.c \
	src/verify/checks/common_factor.c \
	src/verify/checks/contract.c \
	src/verify/checks/mismatch.c \
	src/verify/checks/noise_measurement.c \
	src/verify/checks/noise_model.c \
	src/verify/checks/noise_score.c \
	src/verify/checks/nonfinite.c \
	src/verify/checks/output_range.c \
	src/verify/checks/perturbed_run.c \
	src/verify/checks/promises.c \
	src/verify/checks/reference.c \
	src/verify/checks/rounding_probe.c \
	src/verify/checks/sharpness.c \
	src/verify/checks/ties.c \
	src/verify/checks/upstream_scaling.c \
	src/verify/gradient/allowance.c \
	src/verify/gradient/backward_noise.c \
	src/verify/gradient/confirm.c \
	src/verify/gradient/direction_set.c \
	src/verify/gradient/directional_test.c \
	src/verify/gradient/element_gradients.c \
	src/verify/gradient/function.c \
	src/verify/gradient/given_gradients.c \
	src/verify/gradient/gradcheck.c \
	src/verify/gradient/limit.c \
	src/verify/gradient/locate.c \
	src/verify/gradient/stencil.c \
	src/verify/gradient/step.c \
	src/verify/gradient/step_search.c \
	src/verify/gradient/zero_gradient.c \
	src/verify/resolution_summary.c \
	src/verify/verdict.c \
	tests/thresholds/functions.c \
	tests/thresholds/functions.h \
	tests/thresholds/main.c \
	tests/thresholds/scenario.c \
	tests/thresholds/scenario.h \
	tests/thresholds/search.c \
	tests/thresholds/search.h \
	tests/thresholds/witness.c \
	tests/thresholds/witness.h \
	tests/thresholds/witnesses.c \
	tests/thresholds/witnesses.h

tests_api_LDADD = libsecant.la
tests_emu_coverage_LDADD = libemu.la libchecker.la
tests_thorough_LDADD = libsecant.la
tests_fuzz_replay_SOURCES = tests/fuzz/replay.c tests/fuzz/targets.c tests/fuzz/targets.h
tests_fuzz_replay_LDADD = libemu.la $(LDADD)
EXTRA_PROGRAMS += tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = tests/fuzz/fuzzer.c tests/fuzz/targets.c
tests_fuzz_fuzzer_LDADD = $(tests_fuzz_replay_LDADD)
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer

# The slowest come first, so that a parallel run ends evenly.
script_tests = tests/kernels.t tests/gpu_kernels.t tests/zoo.t tests/pip.t tests/python.t tests/verdicts.t tests/references.t \
	tests/rounding.t tests/ties.t tests/gradients.t tests/nightly.t tests/plugins.t \
	tests/emu_zoo.t tests/emu_triton.t tests/kernelbench.t tests/python_check.t tests/python_examples.t tests/python_triton.t tests/python_modes.t tests/pytest.t \
	tests/python_compare.t tests/python_watch.t tests/python_records.t \
	tests/crashes.t tests/damage.t tests/gpu_faults.t tests/gpu_training.t tests/bundle.t tests/compare.t tests/manual.t \
	tests/train.t tests/parallel.t tests/saved.t tests/tasks.t tests/checkpoint.t tests/promises.t tests/limits.t \
	tests/formats.t tests/diff.t tests/inspect.t tests/dni.t tests/mixed_precision.t tests/guard.t tests/import.t tests/install.t tests/usage.t \
	tests/memory.t tests/project.t tests/unattended.t tests/torch_files.t tests/real_models.t tests/gguf.t tests/folders.t tests/hdf5_files.t tests/overviews.t \
	tests/emu_instructions.t tests/emu_runtime.t \
	tests/sweep.t tests/signatures.t tests/own_ops.t tests/guides.t tests/diagnoses.t tests/fuzz.t tests/harness.t tests/layers.t
TESTS = $(script_tests) $(program_tests)
EXTRA_DIST += $(script_tests) tests/files.py tests/frozen tests/fuzz/checkpoints.py tests/fuzz/inputs.py tests/harness.py tests/samples.py \
	tests/emulation.py tests/swept_kernels.c tests/torch_ops.py tests/python_helpers.py tests/small_models.py tests/triton_softmax.py \
	tests/triton_matmul.py tests/emu_runtime.cu tests/failing_allocator.c \
	tests/diagnosed_kernels.c tests/faulty_plugins.py tests/tap.h tests/tap-status.sh

TEST_EXTENSIONS = .t
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/.aux/tap-driver.sh --comments
T_LOG_DRIVER = $(LOG_DRIVER)
LOG_COMPILER = $(SHELL) $(top_srcdir)/tests/tap-status.sh
T_LOG_COMPILER = $(LOG_COMPILER)
AM_TESTS_ENVIRONMENT = export SECANT='$(abs_builddir)/secant' PYTHONDONTWRITEBYTECODE=1;

.PHONY: lint-flags lint-flags-cuda
lint-flags:
	@echo $(AM_CPPFLAGS) $(MPI_CFLAGS) -std=c11 -fopenmp-simd
lint-flags-cuda:
	@echo $(if $(sim_includes),-x c++ -std=c++17 -include tests/sim/lint.h $(sim_includes))
