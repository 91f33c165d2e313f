"""Runs the cases on the first GPU, and prints those that fail."""

import sys

from . import all_cases
from .card import Card, DriverError
from .case import first_mistake

PASSED = 0
FAILED = 1
NO_GPU = 2


def main() -> int:
    try:
        card = Card()
    except (OSError, DriverError) as error:
        print(f"there is no usable GPU: {error}", file=sys.stderr)
        return NO_GPU

    cases = all_cases()
    failures = 0
    for case in cases:
        mistake = first_mistake(case, card)
        if mistake:
            print(mistake, flush=True)
            failures += 1

    print(f"{len(cases) - failures} passed, {failures} failed, on {card.name}")
    return FAILED if failures else PASSED


sys.exit(main())
