"""Which module, call, tensor and weight of a candidate stands for which of the trusted model."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from .._torch_modules import plain_name
from .nesting import Place
from .trace import Call, Trace, Value, is_within, joined, owner_of

# How many modules may be wrapped round a candidate, as DistributedDataParallel is.
MOST_WRAPPERS = 3


def paired_places(own: Iterable[Place], trusted: Iterable[Place]) -> dict[Place, Place]:
    """Returns the candidate's place for each of the trusted module's that has one: by name, or else by position."""
    by_name = {place.name: place for place in own}
    trusted = list(trusted)
    trusted_names = {place.name for place in trusted}
    by_position = {place.position: place for place in by_name.values() if place.name not in trusted_names}

    pairs = {place: by_name.get(place.name) or by_position.get(place.position) for place in trusted}
    return {place: counterpart for place, counterpart in pairs.items() if counterpart is not None}


def _are_alike(own: Value, trusted: Value) -> bool:
    return (
        own.tensor.shape == trusted.tensor.shape
        and own.tensor.is_floating_point() == trusted.tensor.is_floating_point()
    )


def paired_values(own: dict[Place, Value], trusted: dict[Place, Value]) -> dict[Place, Place]:
    """Like `paired_places`, for tensors that can be compared. One back end's mask may be another's None."""
    pairs = paired_places(own, trusted)
    return {place: counterpart for place, counterpart in pairs.items() if _are_alike(own[counterpart], trusted[place])}


@dataclass(eq=False)
class Match:
    """Two calls that are to give the same. Their own code is all that they do outside the matches in `children`."""

    own: Call
    trusted: Call
    children: list[Match] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.inputs = paired_values(self.own.inputs, self.trusted.inputs)
        self.outputs = paired_values(self.own.outputs, self.trusted.outputs)

    def is_usable(self) -> bool:
        """Returns whether all that enters either call has a counterpart, and so has all that leaves and is used."""
        own_inputs = {self.own.inputs[place] for place in self.inputs.values()}
        own_outputs = {self.own.outputs[place] for place in self.outputs.values()}
        unmatched = [
            *((place, value) for place, value in self.own.inputs.items() if value not in own_inputs),
            *((place, value) for place, value in self.trusted.inputs.items() if place not in self.inputs),
        ]

        has_stray_input = any(
            value.requires_grad or (value.tensor.is_floating_point() and "mask" not in place.name)
            for place, value in unmatched
        )
        has_stray_output = any(value.gradient is not None for value in set(self.own.outputs.values()) - own_outputs)
        alters_containers = self.own.alters_containers or self.trusted.alters_containers
        has_other_setting = any(
            self.trusted.settings.get(name, value) != value for name, value in self.own.settings.items()
        )
        return bool(own_outputs) and not (has_stray_input or has_stray_output or alters_containers or has_other_setting)

    def own_calls(self) -> Iterator[Call]:
        """Yields the candidate's call, and those inside it that belong to its own code."""
        judged_apart = {child.own for child in self.children}

        def within(call: Call) -> Iterator[Call]:
            yield call
            for child in call.children:
                if child not in judged_apart:
                    yield from within(child)

        return within(self.own)

    def with_descendants(self) -> Iterator[Match]:
        """Yields the matches in the order in which their calls ended."""
        for child in self.children:
            yield from child.with_descendants()
        yield self


def _by_owner(names: Iterable[str]) -> dict[str, list[str]]:
    groups = collections.defaultdict(list)
    for name in names:
        groups[owner_of(name)].append(name)
    return groups


def _plain(path: str) -> str:
    return plain_name(f"{path}.").removesuffix(".")


class Correspondence:
    """Pairs the modules of two traces by their paths. `mapping` gives other paths, or None, for some."""

    def __init__(self, own: Trace, trusted: Trace, mapping: Mapping[str, str | None]) -> None:
        self.own = own
        self.trusted = trusted
        self.mapping = {_plain(path): target for path, target in mapping.items()}
        self.root = self._unwrapped_root()

        # From the name of a trusted parameter or buffer to the candidate's.
        self.weights: dict[str, str] = {}
        self.dissimilar: set[str] = set()  # the candidate's modules whose parameters are not those of their namesakes
        self._pair_parameters()
        self._pair_buffers()

    def _unwrapped_root(self) -> Call:
        trusted_paths = {_plain(call.path) for call in self.trusted.root.with_descendants()}

        def overlap(root: Call) -> int:
            inner = {_plain(call.path.removeprefix(root.path).removeprefix(".")) for call in root.with_descendants()}
            return len(inner & trusted_paths)

        chain = [self.own.root]
        while len(chain[-1].children) == 1 and len(chain) <= MOST_WRAPPERS and not self.mapping:
            chain.append(chain[-1].children[0])
        return max(chain, key=overlap)

    def trusted_path(self, path: str) -> str | None:
        plain = _plain(path)
        mapped = max((prefix for prefix in self.mapping if is_within(plain, prefix)), key=len, default=None)
        prefix = _plain(self.root.path) if mapped is None else mapped
        target = "" if mapped is None else self.mapping[mapped]

        if target is None or not is_within(plain, prefix):
            return None
        return joined(target, plain.removeprefix(prefix).removeprefix("."))

    def _pair_parameters(self) -> None:
        """A module's parameters are paired by their names, or else in their order."""
        own_groups = _by_owner(self.own.parameters)
        trusted_groups = _by_owner(self.trusted.parameters)

        for path in {*own_groups, *(call.path for call in self.root.with_descendants() if not call.is_compiled)}:
            own = own_groups.get(path, [])
            trusted = (
                trusted_groups.get(self.trusted_path(path) or "", []) if self.trusted_path(path) is not None else []
            )
            if {name.rpartition(".")[2] for name in own} == {name.rpartition(".")[2] for name in trusted}:
                own, trusted = sorted(own), sorted(trusted)

            own_shapes = [self.own.parameters[name].shape for name in own]
            if own_shapes == [self.trusted.parameters[name].shape for name in trusted]:
                self.weights |= dict(zip(trusted, own))
            elif own or not any(is_within(owner, path) for owner in own_groups):
                # One with weights only further inside is wrapped round its namesake, as an adapter is.
                self.dissimilar.add(path)

    def _pair_buffers(self) -> None:
        for name, buffer in self.own.buffers.items():
            path = self.trusted_path(owner_of(name))
            if path is None or owner_of(name) in self.dissimilar:
                continue

            trusted_name = joined(path, name.rpartition(".")[2])
            if trusted_name in self.trusted.buffers and self.trusted.buffers[trusted_name].shape == buffer.shape:
                self.weights[trusted_name] = name

    def _outermost(self, call: Call, paths: set[str], *, is_own: bool) -> Iterator[tuple[str, Call]]:
        """Yields the outermost calls inside one that have any of the trusted paths."""
        for child in call.children:
            path = self.trusted_path(child.path) if is_own else child.path
            if path in paths:
                yield path, child
            else:
                yield from self._outermost(child, paths, is_own=is_own)

    def _children(self, own: Call, trusted: Call) -> list[Match]:
        """A module is judged apart only if each of its calls has a usable counterpart.

        Leaving one out brings the calls inside it to light, so this goes on until all that remain are fit.
        """
        paths = {call.path for call in trusted.with_descendants()} - {trusted.path}
        while True:
            own_calls = list(self._outermost(own, paths, is_own=True))
            waiting = collections.defaultdict(list)
            for path, call in self._outermost(trusted, paths, is_own=False):
                waiting[path].append(call)

            matches = [Match(call, waiting[path].pop(0)) for path, call in own_calls if waiting[path]]
            matched = {match.own for match in matches if match.is_usable() and match.own.path not in self.dissimilar}
            unfit = {path for path, call in own_calls if call not in matched} | {
                path for path in waiting if waiting[path]
            }
            if not unfit:
                return matches
            paths -= unfit

    def match(self) -> Match:
        def with_children(match: Match) -> Match:
            match.children = [with_children(child) for child in self._children(match.own, match.trusted)]
            return match

        return with_children(Match(self.root, self.trusted.root))
