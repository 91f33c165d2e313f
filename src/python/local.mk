bindingdir = $(pythondir)/secant
dist_binding_DATA = \
	src/python/secant/__init__.py \
	src/python/secant/_arrays.py \
	src/python/secant/_assert_close.py \
	src/python/secant/_autodiff.py \
	src/python/secant/_callbacks.py \
	src/python/secant/_derived.py \
	src/python/secant/_emulator.py \
	src/python/secant/_faults.py \
	src/python/secant/_functions.py \
	src/python/secant/_given_inputs.py \
	src/python/secant/_gradcheck.py \
	src/python/secant/_jax_reference.py \
	src/python/secant/_jax_rounding.py \
	src/python/secant/_jax_subject.py \
	src/python/secant/_kernel.py \
	src/python/secant/_libdevice.py \
	src/python/secant/_library.py \
	src/python/secant/_memory.py \
	src/python/secant/_mutates.py \
	src/python/secant/_nightly.py \
	src/python/secant/_reference.py \
	src/python/secant/_references.py \
	src/python/secant/_result.py \
	src/python/secant/_rounding.py \
	src/python/secant/_save.py \
	src/python/secant/_settings.py \
	src/python/secant/_signature.py \
	src/python/secant/_strides.py \
	src/python/secant/_subject.py \
	src/python/secant/_subjects.py \
	src/python/secant/_tf32.py \
	src/python/secant/_torch_attention.py \
	src/python/secant/_torch_autograd.py \
	src/python/secant/_torch_chains.py \
	src/python/secant/_torch_memory.py \
	src/python/secant/_torch_modules.py \
	src/python/secant/_torch_reference.py \
	src/python/secant/_torch_rounding.py \
	src/python/secant/_torch_subject.py \
	src/python/secant/_torch_sums.py \
	src/python/secant/_trees.py \
	src/python/secant/_triton.py \
	src/python/secant/_triton_emulation.py \
	src/python/secant/_vjp_subject.py \
	src/python/secant/_widening.py \
	src/python/secant/pytest_plugin.py \
	src/python/secant/py.typed

sweepdir = $(bindingdir)/_sweep
dist_sweep_DATA = \
	src/python/secant/_sweep/__init__.py \
	src/python/secant/_sweep/advice.py \
	src/python/secant/_sweep/calls.py \
	src/python/secant/_sweep/check.py \
	src/python/secant/_sweep/choices.py \
	src/python/secant/_sweep/domains.py \
	src/python/secant/_sweep/dtypes.py \
	src/python/secant/_sweep/examples.py \
	src/python/secant/_sweep/extents.py \
	src/python/secant/_sweep/free_dims.py \
	src/python/secant/_sweep/gradients.py \
	src/python/secant/_sweep/inference.py \
	src/python/secant/_sweep/kernel.py \
	src/python/secant/_sweep/observer.py \
	src/python/secant/_sweep/parameters.py \
	src/python/secant/_sweep/probe.py \
	src/python/secant/_sweep/problem.py \
	src/python/secant/_sweep/replay.py \
	src/python/secant/_sweep/results.py \
	src/python/secant/_sweep/run.py \
	src/python/secant/_sweep/subjects.py \
	src/python/secant/_sweep/trial.py \
	src/python/secant/_sweep/written.py

kernelbenchdir = $(bindingdir)/_kernelbench
dist_kernelbench_DATA = \
	src/python/secant/_kernelbench/__init__.py \
	src/python/secant/_kernelbench/constant.py \
	src/python/secant/_kernelbench/judge.py \
	src/python/secant/_kernelbench/reports.py \
	src/python/secant/_kernelbench/sizes.py \
	src/python/secant/_kernelbench/source.py \
	src/python/secant/_kernelbench/task.py \
	src/python/secant/_kernelbench/worker.py

EXTRA_DIST += pyproject.toml setup.py MANIFEST.in src/python/secant_command.py

# The build tree has a copy of the package, where the command finds it before it is installed.
modelsdir = $(bindingdir)/_models
dist_models_DATA = \
	src/python/secant/_models/__init__.py \
	src/python/secant/_models/comparison.py \
	src/python/secant/_models/conditions.py \
	src/python/secant/_models/float64.py \
	src/python/secant/_models/interface.py \
	src/python/secant/_models/judge.py \
	src/python/secant/_models/matching.py \
	src/python/secant/_models/nesting.py \
	src/python/secant/_models/noise.py \
	src/python/secant/_models/origin.py \
	src/python/secant/_models/own_code.py \
	src/python/secant/_models/probes.py \
	src/python/secant/_models/record_file.py \
	src/python/secant/_models/stock_sums.py \
	src/python/secant/_models/table.py \
	src/python/secant/_models/trace.py \
	src/python/secant/_models/tracer.py \
	src/python/secant/_models/watcher.py \
	src/python/secant/_models/weights.py \
	src/python/secant/_models/whole_model.py

python_sources = $(dist_binding_DATA) $(dist_models_DATA) $(dist_sweep_DATA) $(dist_kernelbench_DATA)
python_copies = $(python_sources:src/%=%)
all-local: $(python_copies)
CLEANFILES += $(python_copies)
$(python_copies): %: src/%
	$(AM_V_at)$(MKDIR_P) $(@D) && cp -f $< $@
