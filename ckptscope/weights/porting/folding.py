"""Follows normalization layers into the kernels and biases that a converter has folded them into."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from ckptscope.model.wording import listed
from ckptscope.weights.porting.measuring import Expected
from ckptscope.weights.porting.norms import Affine, Norm, Settings, norms_of, rescaling, subsets
from ckptscope.weights.porting.outcome import Fault, Outcome, Placement, as_stored
from ckptscope.weights.porting.parts import Part
from ckptscope.weights.porting.search import Match, least_likeness
from ckptscope.weights.porting.source import SourceWeight
from ckptscope.weights.streams import Array

# What comes before a kernel, and what comes after it.
Around = tuple[Affine | None, Affine | None]
_MOST_TRIED = 2000  # for one kernel
_QUERY = re.compile(r"query|[/._]q[/._]")
_USUAL_HEAD_SIZES = (16, 32, 40, 48, 64, 80, 96, 128)
_RESET = Fault("lost", "the port was folded with its initial value")


def _vector(*terms: Array) -> Expected:
    """Terms that cancel leave the rounding error of the largest."""
    largest = max(float(np.nan_to_num(np.abs(term), posinf=0).max()) for term in terms)
    return Expected(np.asarray(sum(terms), "f4"), slack=4e-6 * largest)


def scaled(kernel: SourceWeight, stored: Expected, around: Around) -> Expected:
    for affine, axis in zip(around, kernel.channel_axes, strict=True):
        if affine:  # after a Flatten, the channels repeat along the kernel's rows
            stored = stored.times(np.resize(affine.scale, kernel.shape[axis]).astype("f4"), axis)
    return stored


def words(around: Around) -> tuple[str, ...]:
    return tuple(affine.words for affine in around if affine)


class Folding:
    """A norm is accounted for once both its scale and its shift are found in the port."""

    def __init__(self, outcome: Outcome, settings: Settings) -> None:
        self._outcome, self._find = outcome, outcome.index.find
        readable = [w for w in outcome.weights if not any(other.tensor in outcome.unreadable for other in w.layer)]
        self._norms = list(norms_of(readable, settings))
        self._rescalings = [rescaling(*pair) for pair in settings.rescalings]
        self._variants = {norm: list(norm.affines()) for norm in self._norms}
        self._scales: dict[Norm, Affine] = {}
        self._shifts: dict[Norm, Match] = {}
        self._absorbed: set[Norm] = set()  # by the kernel before them; any other may also be in each kernel after it
        self._replaced: dict[SourceWeight, Part] = {}
        self._around: dict[SourceWeight, Around] = {}

    def _spare(self) -> list[Norm]:
        return [n for n in self._norms if n not in self._scales and self._outcome.open(n.having("gamma", "variance"))]

    def _open_kernels(self) -> list[SourceWeight]:
        return [weight for weight in self._outcome.open() if not weight.is_vector]

    def _before(self, kernel: SourceWeight, norms: Iterable[Norm]) -> list[Affine]:
        is_dense = len(kernel.tensor.shape) == 2
        fitting = (
            norm
            for norm in norms
            if norm not in self._absorbed and not kernel.is_embedding
            if norm.size == kernel.inputs or (is_dense and "mean" in norm.members and not kernel.inputs % norm.size)
        )
        return [*(affine for norm in fitting for affine in self._variants[norm]), *self._rescalings]

    def _after(self, kernel: SourceWeight, norms: Iterable[Norm]) -> list[Affine]:
        found = [affine for norm in norms if norm.size == kernel.outputs for affine in self._variants[norm]]
        if _QUERY.search(kernel.tensor.label):
            sizes = kernel.tensor.shape[-1:] if kernel.is_attention else _USUAL_HEAD_SIZES
            found += [rescaling(size**-0.5) for size in sizes if size]
        return found

    def options(self, kernel: SourceWeight, is_thorough: bool = True) -> Iterator[Around]:
        """What may have been folded into it."""
        spare = self._spare()
        after = self._after(kernel, spare)
        yield from ((None, affine) for affine in after)
        if is_thorough:
            yield from islice(product(self._before(kernel, self._norms), (None, *after)), _MOST_TRIED)

    def _account(self, weights: Iterable[SourceWeight], match: Match, reset: Sequence[SourceWeight] = ()) -> None:
        self._outcome.index.claim(match)
        for weight in self._outcome.open(w for w in weights if w not in self._replaced):
            self._outcome.place(weight, Placement([match], ("folded",), _RESET if weight in reset else None, True))

    def _blame(self, weights: Iterable[SourceWeight | None], matches: Sequence[Match], cause: str) -> None:
        suspects = self._outcome.open(w for w in weights if w not in self._replaced)
        names = listed(weight.tensor.label for weight in suspects)
        doubt = f"only one of {names} need differ, since they are folded into one" if suspects[1:] else None
        for weight in suspects:
            self._outcome.place(weight, Placement(matches, ("folded",), Fault("stale", cause), True, doubt=doubt))

    def _take_scale(self, affine: Affine | None, match: Match) -> None:
        if affine and (norm := affine.norm):
            self._scales[norm] = affine
            if affine.is_fitted:
                self._blame(norm.having("gamma", "variance"), [match], "it was folded with other values, or epsilon")
            self._account(norm.having("gamma", "variance"), match, affine.reset)

    def _scale_kernels(self, is_thorough: bool) -> None:
        for kernel in self._open_kernels():
            if not self._outcome.index.free_parts(kernel.size):
                continue
            stored = None
            for around in self.options(kernel, is_thorough):
                stored = stored or as_stored(kernel)
                if match := self._find(scaled(kernel, stored, around)):
                    self._outcome.place(kernel, Placement([match], words(around)))
                    self._around[kernel] = around
                    self._absorbed.update([around[1].norm] if around[1] and around[1].norm else [])
                    for affine in around:
                        self._take_scale(affine, match)
                    break

    def _scale_vectors(self) -> None:
        for norm in self._spare():
            for affine in self._variants[norm]:
                if match := self._find(_vector(affine.scale)) or self._find(_vector(1 / affine.scale)):
                    self._take_scale(affine, match)
                    break

    def _like(self, affine: Affine | None) -> list[Affine | None]:
        """A quantized kernel fits several epsilons, and its bias only one."""
        if not affine or affine.is_fitted:
            return [affine]
        if not affine.norm:
            return [replace(affine, offset=0.0), *(r for r in self._rescalings if r.offset and r.scale == affine.scale)]
        return list(affine.norm.affines(affine.reset))

    def _shift(self, kernel: SourceWeight | None, bias: SourceWeight | None, around: Around, may_reset: bool) -> bool:
        """Looks for `(bias + shift before · kernel) * scale after + shift after`."""
        norms = [affine.norm for affine in around if affine and affine.norm]
        members = self._outcome.open([bias, *(weight for norm in norms for weight in norm.having("beta", "mean"))])
        sums = np.zeros((1, 1))
        if kernel and around[0]:
            inputs, outputs = kernel.channel_axes
            moved = np.moveaxis(kernel.read(), outputs, -1) if inputs != outputs else kernel.read()
            sums = moved.reshape(-1, kernel.inputs, kernel.outputs).sum(0, "f8") if inputs != outputs else moved.sum(0)
        for reset in subsets(members) if may_reset else [()]:
            for before, after in product(*map(self._like, around)):
                terms = [bias.read() if bias and bias not in reset else np.zeros(kernel.outputs if kernel else 1)]
                if before:
                    shift = np.resize(sum(before.terms(reset)), len(sums))
                    passed = shift * sums if sums.ndim == 1 else shift @ sums
                    size = np.abs(shift * sums) if sums.ndim == 1 else np.abs(shift) @ np.abs(sums)
                    terms += [passed + size, -size]
                terms = [*(term * after.scale for term in terms), *after.terms(reset)] if after else terms
                match = self._find(_vector(*terms))
                if match and ((norms and not reset) or self._is_telling(match, kernel)):
                    self._account(members, match, reset)
                    self._shifts.update(dict.fromkeys(norms, match))
                    return True
        return False

    def _unshifted(self) -> list[Norm]:
        return [n for n in self._norms if n not in self._shifts and self._outcome.open(n.having("beta", "mean"))]

    def _shift_layers(self, may_reset: bool) -> None:
        """A converter may fold a scale and leave its shift as an op, or the reverse."""
        for kernel in [w for w, placement in self._outcome.placements.items() if placement.matches and not w.is_vector]:
            before, after = self._around.get(kernel, (None, None))
            norms = [affine.norm for affine in (before, after) if affine and affine.norm]
            if self._outcome.open([kernel.bias]) or set(norms) & set(self._unshifted()):
                shifting = [a for a in self._before(kernel, self._norms) if a.norm or a.offset]
                options = [before, None] if before else [None, *shifting] if after else shifting
                any(self._shift(kernel, kernel.bias, (one, after), may_reset) for one in options if one or after)

    def _is_telling(self, match: Match, kernel: SourceWeight | None) -> bool:
        """Zeros are everywhere in a port, and count only where the kernel's own op takes them."""
        own = self._outcome.placements[kernel].matches[0].part.tensor.uses if kernel else ()
        return bool(match.sample.any() or {use.node for use in own} & {use.node for use in match.part.tensor.uses})

    def _shift_norms(self, may_reset: bool) -> None:
        """Those that stand alone, or whose kernel was not found."""
        for norm in self._unshifted():
            biases = [w for w in self._outcome.open() if w.variable == "bias" and w.size == norm.size]
            affine = self._scales.get(norm)
            if affine or not may_reset:
                around = None, affine or self._variants[norm][0]
                any(self._shift(None, bias, around, may_reset) for bias in (None, *biases[:200]))

    def _fitted(self, norm: Norm) -> Iterator[Affine]:
        """The scales that the most similar tensors of the port would need."""
        index, true = self._outcome.index, self._variants[norm][0]
        for kernel in (kernel for kernel in self._open_kernels() if kernel.outputs == norm.size):
            stored = as_stored(kernel)
            if found := index.nearest(scaled(kernel, stored, (None, true))):
                order = min(found[2])
                port = found[1].read()[0].reshape([kernel.shape[axis] for axis in order]).transpose(np.argsort(order))
                others = tuple(axis for axis in range(port.ndim) if axis != kernel.channel_axes[1])
                scale = (port * stored.values).sum(others, "f8") / np.square(stored.values).sum(others, "f8")
                if kernel.size >= 4 * norm.size:
                    yield Affine(np.nan_to_num(scale), true.words, norm, is_fitted=True)

    def _take_stale_members(self) -> None:
        """Where the port has a norm both by itself and folded, the fold is judged by the port's own values."""
        for norm in (norm for norm in self._norms if "variance" not in norm.members):
            for weight in self._outcome.open(norm.members.values()):
                if (found := self._outcome.index.nearest(as_stored(weight))) and found[0] > least_likeness(norm.size):
                    self._replaced[weight], norm.replaced[weight] = found[1], found[1].read()[0].ravel()
                    self._variants[norm] = list(norm.affines())

    def follow(self) -> None:
        """With the source's values as they are."""
        self._scale_kernels(is_thorough=False)
        self._scale_vectors()
        self._scale_kernels(is_thorough=True)
        self._shift_layers(may_reset=False)
        self._shift_norms(may_reset=False)

    def follow_faults(self) -> None:
        """With what is left at its initial values, and then with any scale at all."""
        self._take_stale_members()
        true = dict(self._variants)
        suspects = [norm for norm in self._spare() if norm not in self._shifts or not norm.values("mean").any()]
        for norm in suspects:
            resets = subsets(self._outcome.open(norm.having("gamma", "variance")))
            wrong = [affine for reset in resets for affine in norm.affines(reset)]
            self._variants[norm] = [*true[norm], *wrong, *(self._fitted(norm) if len(suspects) < 20 else ())]
        if suspects or self._replaced:
            self.follow()
        self._variants = true
        self._shift_layers(may_reset=True)
        self._shift_norms(may_reset=True)
        index = self._outcome.index
        for weight, part in self._replaced.items():
            # The search for its norm's scale has taken the part, which no later search would then find.
            if not index.is_free(part) and (match := index.measured(as_stored(weight), part, [(0,)])):
                self._outcome.place(weight, Placement([match], fault=Fault("stale", "the port's values are close")))

    def settle(self, faulty: dict[SourceWeight, Around | None]) -> None:
        """Accounts for what was folded together with a faulty kernel, or with other values than the source's."""
        outcome = self._outcome
        for kernel, around in faulty.items():
            spare = self._spare()
            shifted = [norm for norm in spare if norm in self._shifts and norm.size == kernel.outputs]
            for norm in shifted[:1]:  # the shift depends on the scale, and so bears it out
                self._account(norm.members.values(), self._shifts[norm])
            # A shift that passed through a faulty kernel cannot be told any more.
            unseen = [
                n for n in spare if n not in self._shifts and len(outcome.open(n.members.values())) == len(n.members)
            ]
            before = [around[0]] if around and around[0] else self._before(kernel, self._norms)
            if shifted or not any(affine.norm or (affine.offset and kernel.inputs <= 4) for affine in before):
                continue
            norms = [affine.norm for affine in before if affine.norm in unseen][:1]
            norms += [norm for norm in unseen if norm.size == kernel.outputs and norm not in norms][:1]
            doubt = f"it may be folded together with {kernel.tensor.label}, which differs"
            for weight in outcome.open([kernel.bias, *(w for norm in norms if norm for w in norm.members.values())]):
                outcome.place(weight, Placement(doubt=doubt))
        for kernel, around in self._around.items():
            members = [w for affine in around if affine and affine.norm for w in affine.norm.having("beta", "mean")]
            self._blame([kernel.bias, *members], [], "the bias that it was folded into has other values")
        for norm in self._norms:
            if norm in self._scales:
                self._blame(norm.having("beta", "mean"), [], "the shift that it was folded into has other values")
            elif norm in self._shifts:
                self._blame(norm.having("gamma", "variance"), [], "the port lacks the scale that it gives")
