python_sources = \
	src/python/secant/__init__.py \
	src/python/secant/_arrays.py \
	src/python/secant/_assert_close.py \
	src/python/secant/_callbacks.py \
	src/python/secant/_check.py \
	src/python/secant/_gradcheck.py \
	src/python/secant/_jax_reference.py \
	src/python/secant/_jax_rounding.py \
	src/python/secant/_jax_subject.py \
	src/python/secant/_kernel.py \
	src/python/secant/_library.py \
	src/python/secant/_reference.py \
	src/python/secant/_result.py \
	src/python/secant/_rounding.py \
	src/python/secant/_save.py \
	src/python/secant/_signature.py \
	src/python/secant/_strides.py \
	src/python/secant/_subject.py \
	src/python/secant/_torch_chains.py \
	src/python/secant/_torch_reference.py \
	src/python/secant/_torch_rounding.py \
	src/python/secant/_torch_subject.py \
	src/python/secant/_torch_sums.py \
	src/python/secant/_trees.py \
	src/python/secant/_vjp_subject.py
EXTRA_DIST += pyproject.toml

bindingdir = $(pythondir)/secant
dist_binding_DATA = $(python_sources) src/python/secant/py.typed
