benchmarks = training zoo files dni
EXTRA_DIST += checks/demo.sh checks/zoo checks/bench/common.py $(benchmarks:%=checks/bench/%.py)

# BENCH chooses among the benchmarks.
BENCH = $(benchmarks)
.PHONY: bench
bench: secant$(EXEEXT)
	@python=$${SECANT_PYTHON:-$${XDG_CACHE_HOME:-$$HOME/.cache}/secant/peers/bin/python}; \
	command -v "$$python" >/dev/null || python=python3; \
	"$$python" -c 'import torch, h5py' 2>/dev/null || \
	{ echo "the benchmarks need PyTorch and h5py: run .ci/run, or set SECANT_PYTHON to a Python with them" >&2; exit 2; }; \
	for name in $(BENCH); do SECANT='$(abs_builddir)/secant' "$$python" -B $(srcdir)/checks/bench/$$name.py || exit; done
