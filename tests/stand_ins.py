"""Plug-ins for built-in ops, each with one change."""

from pathlib import Path

from harness import report

COUNTED = "static _Thread_local int calls;\ncalls++;\n"


def stand_in(name, op, *changes):
    """Writes NAME.c from the op's reference. A change is a text, and what replaces its first occurrence."""
    report("new", name, "--op", op)
    text = Path(f"{name}.c").read_text()
    for right, wrong in changes:
        assert right in text, (right, text)
        text = text.replace(right, wrong, 1)
    Path(f"{name}.c").write_text(text)
    return f"{name}.c"


def ending(function, code):
    """A change that runs `code` after a function of the plug-in, with `calls` counting them in each thread."""
    wrapper = f"static int wrapped(const secant_call *c) {{\n{COUNTED}{function}(c);\n{code}\nreturn 0;\n}}\n"
    return [(f" = {function}", " = wrapped"), ("SECANT_KERNELS(", f"{wrapper}SECANT_KERNELS(")]
