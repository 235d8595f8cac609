"""Neighbouring steps that run as one. Stages of one form share their code, whatever the weights.

They pass on three things: the hidden rows, the inner rows, and quantised rows.
"""

from typing import NamedTuple

from embedscore.kernels.encoder.layout import LINE, PANEL, Group
from embedscore.kernels.encoder.steps import Attention, Norm, Product, Rotation, Weight


class NormForm(NamedTuple):
    epsilon: float
    is_rms: bool


class RowWise(NamedTuple):
    """Norms each row, quantises it, or both."""

    norm: NormForm | None
    keeps_normed: bool  # in place of the hidden row
    group: Group | None
    reads_inner: bool = False


class Heads(NamedTuple):
    """From quantised rows, through queries, keys and values, to contexts in the inner rows."""

    group: Group
    key_heads: int
    sharing: int  # heads of queries for each of keys
    size: int
    query_norm: NormForm | None = None
    key_norm: NormForm | None = None
    positions: int = 0  # that have a rotation, or 0 if queries and keys are not turned
    reach: int = 0  # the longest distance with a score of its own, or 0 if none has
    is_disentangled: bool = False  # as in DeBERTa, where a distance has a key and a query
    window: int | None = None
    is_causal: bool = False

    @property
    def outputs(self) -> int:
        return self.key_heads * self.sharing * self.size

    @property
    def stride(self) -> int:
        """Of a token's queries, key and value, for one head of keys."""
        return (self.sharing + 2) * self.size + LINE

    @property
    def distances(self) -> int:
        """In a head's table, whose ends are repeated so that a vector can start anywhere."""
        return 2 * (self.reach + LINE) + 1


class Expansion(NamedTuple):
    """From quantised rows, through an activation and any gate, to quantised groups after them."""

    group: Group
    inner: Group
    groups: int
    activation: str
    is_gated: bool


class Addition(NamedTuple):
    """Adds a product of quantised rows to the hidden rows."""

    group: Group
    groups: int
    follows_expansion: bool


Form = RowWise | Heads | Expansion | Addition


class Stage(NamedTuple):
    """A form, and the steps that have its weights."""

    form: Form
    products: tuple[Product, ...] = ()  # that it multiplies, or that it quantises for
    norms: tuple[Norm | None, ...] = ()
    rotation: Rotation | None = None
    attention: Attention | None = None
    balance: Weight | None = None  # of gated rows, which the gates' own scales take in

    @property
    def panels(self) -> int:
        if isinstance(self.form, RowWise):
            return 0
        groups = self.form.groups if isinstance(self.form, Addition) else 1
        return groups * sum(each.matrix.shape[1] for each in self.products) // PANEL


class Shape(NamedTuple):
    """All that a model's code depends on."""

    width: int
    bits: int
    forms: tuple[Form, ...]

    @property
    def stride(self) -> int:
        """Of the hidden rows. Without the extra line they would compete for a few cache sets."""
        return self.width + LINE

    @property
    def widest(self) -> int:
        """Of the groups."""
        return max([self.width, *(form.outputs for form in self._heads)])

    @property
    def inner_stride(self) -> int:
        return self.widest + LINE

    @property
    def quantised(self) -> int:
        """Inputs that are held at once."""
        expansions = (form for form in self.forms if isinstance(form, Expansion))
        return self.widest + max((e.groups * e.inner.inputs for e in expansions), default=0)

    @property
    def scratch(self) -> int:
        return max((form.stride + 2 * (LINE + form.size) for form in self._heads), default=0)

    @property
    def heads(self) -> int:
        return max((form.key_heads * form.sharing for form in self._heads), default=1)

    @property
    def _heads(self) -> list[Heads]:
        return [form for form in self.forms if isinstance(form, Heads)]
