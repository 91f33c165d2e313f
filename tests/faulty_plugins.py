"""Plug-ins that replace a built-in op: the source that `secant new` writes, with a fault planted in it."""

from pathlib import Path

from harness import report

WRAPPER = """static int wrapped(const secant_call *c) {{
    static _Thread_local int calls;
    calls++;
    {function}(c);
    {code}
    return 0;
}}
"""


def faulty_plugin(name, op, *changes):
    """Writes NAME.c from the op's reference, and returns that file's name.

    Each change is a pair: a text of the source, and what replaces its first occurrence.
    """
    report("new", name, "--op", op)
    path = Path(f"{name}.c")
    source = path.read_text()

    for original, replacement in changes:
        assert original in source, (original, source)
        source = source.replace(original, replacement, 1)

    path.write_text(source)
    return path.name


def after_each_call(function, code):
    """Returns the changes for faulty_plugin() that run the C `code` after each call of the plug-in's `function`.

    The code sees the secant_call as `c`, and in `calls` the number of calls on this thread, this one included.
    """
    wrapper = WRAPPER.format(function=function, code=code)
    return [(f" = {function}", " = wrapped"), ("SECANT_KERNELS(", f"{wrapper}SECANT_KERNELS(")]
