"""secant.check: a Python function as a kernel that libsecant sweeps over shapes, values and layouts.

check.py is the entry. A problem (written.py, examples.py) says how the tensors of a signature become the function's
arguments. A subject (subjects.py) runs the function in its framework. trial.py finds out what the function can do, and
run.py has the library check it, through kernel.py.
"""
