"""Fuses a plan's steps into stages, and checks their sizes: the kernel reads by those, blindly."""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from embedscore.kernels.encoder.functions import ACTIVATIONS
from embedscore.kernels.encoder.layout import DEPTH, PANEL, Group
from embedscore.kernels.encoder.plan import SPANS, KernelPlan
from embedscore.kernels.encoder.stages import (
    Addition,
    Expansion,
    Heads,
    NormForm,
    RowWise,
    Shape,
    Stage,
)
from embedscore.kernels.encoder.steps import (
    Activation,
    Attention,
    Gate,
    Layer,
    Norm,
    Product,
    Rotation,
    Step,
    Sum,
    Weight,
)

Kind = TypeVar("Kind", bound=Step)


class NoKernelError(Exception):
    """ONNX Runtime must run the graphs. The message says why, as a clause."""


class Program(NamedTuple):
    shape: Shape
    layers: list[list[Stage]]


def fused(plan: KernelPlan, width: int, bits: int) -> Program:
    """Raises ValueError or LookupError if the plan does not fit itself."""
    _require(plan.span in SPANS and len(plan.shifts) > len(plan.layers))
    for shift in plan.shifts:
        _expect(shift, width)
    layers = [_LayerFuser(layer, width, bits, plan.span).stages for layer in plan.layers]
    forms = dict.fromkeys(stage.form for layer in layers for stage in layer)
    _require(len({form.size for form in forms if isinstance(form, Heads)}) <= 1)
    return Program(Shape(width, bits, tuple(forms)), layers)


class _LayerFuser:
    """Works back from the layer's output, and adds each stage after those that it needs."""

    def __init__(self, steps: Layer, width: int, bits: int, span: int) -> None:
        self._steps = dict(enumerate(steps, 1))
        self._width = width
        self._bits = bits
        self._span = span
        self._hidden = 0  # the value that the hidden rows hold
        self.stages: list[Stage] = []
        self._hold(len(steps))

    def _hold(self, value: int) -> None:
        """In the hidden rows."""
        if value == self._hidden:
            return
        if norm := self._optional(Norm, value):
            self._hold(norm.rows)
            form = RowWise(_norm_form(norm, self._width), keeps_normed=True, group=None)
            self.stages.append(Stage(form, norms=(norm,)))
        else:
            addition = self._made_by(Sum, value)
            self._hold(addition.residual)
            self._add(self._made_by(Product, addition.rows))
        self._hidden = value

    def _add(self, product: Product) -> None:
        if isinstance(self._steps.get(product.rows), Activation | Gate):
            expansion = self._expand(product)
            form = Addition(expansion.inner, expansion.groups, follows_expansion=True)
        else:
            form = Addition(self._quantise(product), groups=1, follows_expansion=False)
        self._check(product, form.groups * form.group.inputs)
        _require(product.matrix.shape[1] == self._width)
        self.stages.append(Stage(form, (product,)))

    def _quantise(self, *products: Product) -> Group:
        """The rows that these products share."""
        first = products[0]
        _refuse_unless(all(each.rows == first.rows for each in products))
        norm = None
        if attention := self._optional(Attention, first.rows):
            group = self._group(self._attend(attention).outputs)
            form = RowWise(None, False, group, reads_inner=True)
        elif first.rows != self._hidden:
            norm, group = self._made_by(Norm, first.rows), self._group(self._width)
            _refuse_unless(norm.rows == self._hidden)
            form = RowWise(_norm_form(norm, self._width), False, group)
        else:
            group = self._group(self._width)
            form = RowWise(None, False, group)
            if self.stages and isinstance(self.stages[-1].form, RowWise):
                [norm] = self.stages.pop().norms
                form = RowWise(_norm_form(norm, self._width), True, group)
        for product in products:
            self._check(product, group.inputs)
        self.stages.append(Stage(form, (first,), (norm,)))
        return group

    def _attend(self, attention: Attention) -> Heads:
        size = attention.head_size
        query, query_norm, rotation = self._before_attention(attention.query)
        key, key_norm, key_rotation = self._before_attention(attention.key)
        products = query, key, self._made_by(Product, attention.value)
        queries, keys, values = (each.matrix.shape[1] for each in products)
        _require(size > 0 and keys == values and keys % size == queries % keys == 0)
        if size % PANEL:
            raise NoKernelError(f"the kernel needs heads in multiples of {PANEL}, not {size}")
        _refuse_unless((rotation and rotation[1:]) == (key_rotation and key_rotation[1:]))
        table = attention.vectors.buckets if attention.vectors else attention.by_distance
        form = Heads(
            self._quantise(*products),
            key_heads=keys // size,
            sharing=queries // keys,
            size=size,
            query_norm=_norm_form(query_norm, size),
            key_norm=_norm_form(key_norm, size),
            positions=rotation.cosines.shape[0] if rotation else 0,
            reach=table.shape[-1] // 2 if table else 0,
            is_disentangled=attention.vectors is not None,
            window=attention.window,
            is_causal=attention.is_causal,
        )
        _check_tables(form, attention, rotation)
        self.stages.append(Stage(form, products, (query_norm, key_norm), rotation, attention))
        return form

    def _before_attention(self, value: int) -> tuple[Product, Norm | None, Rotation | None]:
        if rotation := self._optional(Rotation, value):
            value = rotation.rows
        if norm := self._optional(Norm, value):
            value = norm.rows
        return self._made_by(Product, value), norm, rotation

    def _expand(self, following: Product) -> Expansion:
        gate = self._optional(Gate, following.rows)
        _refuse_unless(not following.shift and bool(gate or not following.balance))
        activation = self._made_by(Activation, gate.rows if gate else following.rows)
        if activation.function not in ACTIVATIONS:
            raise NoKernelError(f"the kernel has no {activation.function}")
        values = [activation.rows, *([gate.gates] if gate else [])]
        products = tuple(self._made_by(Product, each) for each in values)
        [outputs] = {each.matrix.shape[1] for each in products}
        group = self._quantise(*products)
        inner = self._group(_inner_inputs(outputs, self._width))
        form = Expansion(group, inner, outputs // inner.inputs, activation.function, bool(gate))
        self.stages.append(Stage(form, products, balance=following.balance))
        return form

    def _group(self, inputs: int) -> Group:
        if inputs % DEPTH:
            raise NoKernelError(f"the kernel needs widths in multiples of {DEPTH}, not {inputs}")
        span = inputs if self._bits == 8 else math.gcd(inputs, self._span)
        return Group(inputs, self._bits, span)

    def _check(self, product: Product, inputs: int) -> None:
        rows, outputs = product.matrix.shape
        _expect(product.matrix, max(rows, inputs), outputs, dtype="i1" if self._bits == 8 else "f4")
        _require(bool(product.scales) == (self._bits == 8))
        for each in (product.bias, product.scales):
            _expect(each, outputs)
        for each in (product.shift, product.balance):
            _expect(each, inputs)

    def _optional(self, kind: type[Kind], value: int) -> Kind | None:
        step = self._steps[value] if value else None
        return step if isinstance(step, kind) else None

    def _made_by(self, kind: type[Kind], value: int) -> Kind:
        step = self._optional(kind, value)
        _refuse_unless(step is not None)
        assert step is not None
        return step


def _inner_inputs(outputs: int, width: int) -> int:
    """Of each group. None is wider than the model, and whole long spans are faster."""
    sizes = range(width, 0, -DEPTH)
    preferred = [width, *(size for size in sizes if size % max(SPANS) == 0), *sizes]
    return next((size for size in preferred if outputs % size == 0), outputs)


def _norm_form(norm: Norm | None, width: int) -> NormForm | None:
    if norm is None:
        return None
    _expect(norm.scale, width)
    _expect(norm.bias, width)
    return NormForm(float(norm.epsilon), is_rms=norm.bias is None)


def _check_tables(form: Heads, attention: Attention, rotation: Rotation | None) -> None:
    heads, distances = form.outputs // form.size, 2 * form.reach + 1
    _require(form.window is None or form.window >= 0)
    _expect(attention.by_distance, 1, heads, distances)
    if attention.vectors:
        keys, queries, buckets = attention.vectors
        for each in (keys, queries):
            _expect(each, heads, keys.shape[1], form.size)
        _expect(buckets, distances, dtype=buckets.dtype)
    if rotation:
        _expect(rotation.cosines, form.positions, 1, 1, form.size // 2)
        _expect(rotation.sines, form.positions, 1, 2, form.size // 2)


def _expect(weight: Weight | None, *sizes: int, dtype: str = "f4") -> None:
    if weight:
        _require(weight.shape == list(sizes) and np.dtype(weight.dtype) == np.dtype(dtype))
        _require(min(sizes) > 0)


def _require(fits: bool) -> None:
    if not fits:
        raise ValueError("the plan's sizes disagree")


def _refuse_unless(is_known: bool) -> None:
    if not is_known:
        raise NoKernelError("the kernel has no stage for the steps of this model's layer")
