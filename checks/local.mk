benchmarks = training cores placement layers guard zoo sweep verdicts resolution operators models gradients liger modules emulator files dni dni_payoff
EXTRA_DIST += \
	$(benchmarks:%=checks/bench/%.py) \
	checks/bench/common.py \
	checks/bench/liger_kernels.py \
	checks/bench/model_case.py \
	checks/bench/model_checkers.py \
	checks/bench/model_faults.py \
	checks/bench/model_sample.py \
	checks/bench/model_scaling.py \
	checks/bench/model_shapes.py \
	checks/bench/model_sums.py \
	checks/bench/model_twins.py \
	checks/bench/module_faults.py \
	checks/bench/peak.c \
	checks/bench/planted_faults.py \
	checks/bench/round_trip.c \
	checks/bench/transformer_models.py \
	checks/bench/verdict_answer.py \
	checks/bench/verdict_gradients.py \
	checks/bench/verdict_jax.py \
	checks/bench/verdict_plugins.py \
	checks/bench/verdict_upstream.py \
	checks/bench/verdict_values.py \
	checks/bench/workers.py \
	checks/demo.sh \
	checks/verdicts \
	checks/zoo

# The build tree has a copy of the suites, where the command finds them before it is installed.
suitedir = $(pkgdatadir)/suites
dist_suite_DATA = \
	checks/suites/full.ini \
	checks/suites/gpu.ini \
	checks/suites/quick.ini
noinst_DATA = $(dist_suite_DATA:checks/%=%)
CLEANFILES += $(noinst_DATA)
$(noinst_DATA): %: checks/%
	$(AM_V_GEN)$(MKDIR_P) suites && cp -f $< $@

# `make gpu-bundle` packs the command and its checks for a machine with a GPU. That command uses Secant's own matrix
# products, since OpenBLAS alone would take most of the bundle's 50 MiB.
EXTRA_PROGRAMS = checks/gpu/secant
checks_gpu_secant_SOURCES = src/cpu/blas.c
checks_gpu_secant_CPPFLAGS = $(AM_CPPFLAGS) -DSEC_BLAS_GSL
checks_gpu_secant_LDADD = $(secant_OBJECTS) $(filter-out $(BLAS_LIBS),$(app_libraries))
checks_gpu_secant_DEPENDENCIES = secant$(EXEEXT)
CLEANFILES += $(EXTRA_PROGRAMS) checks/gpu/plugin.so secant-gpu.tar.gz
EXTRA_DIST += \
	checks/gpu/binding.py \
	checks/gpu/instructions \
	checks/gpu/libraries.sh \
	checks/gpu/pack.sh \
	checks/gpu/parts \
	checks/gpu/plugin.cu \
	checks/gpu/run.sh \
	checks/gpu/steps.sh \
	checks/gpu/torch_lstm.py

.PHONY: gpu-bundle
if HAVE_CUDA
checks/gpu/plugin.so: checks/gpu/plugin.cu src/include/secant/kernel.h
	$(AM_V_GEN)$(MKDIR_P) checks/gpu && $(NVCC) -std=c++17 -shared $(CUDA_GENCODE) $(NVCCFLAGS) -Xcompiler -fPIC $(cuda_includes) $< -o $@

gpu-bundle: checks/gpu/secant$(EXEEXT) cuda/secant-cuda.so checks/gpu/plugin.so libsecant.la secant-emu.la
	$(SHELL) $(srcdir)/checks/gpu/pack.sh $(srcdir) "$$($(NVCC) --version | sed -n 's/.*release \([0-9]*\).*/\1/p')" $${BUNDLE:-secant-gpu}
else
gpu-bundle:
	@echo 'the bundle needs the CUDA Toolkit; configure did not find it' >&2; exit 2
endif

clean-local:
	rm -rf secant-gpu

# `make bench` runs every benchmark, and `make bench BENCH=zoo` one. It prefers the Python that .ci/run installs.
BENCH = $(benchmarks)
.PHONY: bench
bench: secant$(EXEEXT)
	@python=$${SECANT_PYTHON:-$${XDG_CACHE_HOME:-$$HOME/.cache}/secant/peers/bin/python}; \
	command -v "$$python" >/dev/null || python=python3; \
	"$$python" -c 'import torch, h5py' 2>/dev/null || \
	{ echo "the benchmarks need PyTorch and h5py: run .ci/run, or set SECANT_PYTHON to a Python with them" >&2; exit 2; }; \
	for name in $(BENCH); do SECANT='$(abs_builddir)/secant' "$$python" -B $(srcdir)/checks/bench/$$name.py || exit; done
