python_sources = src/python/secant/__init__.py src/python/secant/_arrays.py src/python/secant/_check.py \
	src/python/secant/_kernel.py src/python/secant/_library.py src/python/secant/_save.py src/python/secant/_subjects.py
EXTRA_DIST += pyproject.toml

bindingdir = $(pythondir)/secant
dist_binding_DATA = $(python_sources) src/python/secant/py.typed
