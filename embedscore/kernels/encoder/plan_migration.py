"""Version 1 of the plan named the weights of BERT's layer. This spells that layer out in steps."""

from typing import Any

Stored = dict[str, Any]


def from_version_1(plan: Stored) -> Stored | None:
    """None for a model of another kind, whose layers it left out."""
    return plan | {"layers": list(map(_steps, plan["layers"]))} if plan["layers"] else None


def _steps(layer: Stored) -> list[Stored]:
    attention = layer["attention"]
    return [
        *({"step": "product", "rows": 0, **attention[part]} for part in ("query", "key", "value")),
        {**attention, "step": "attention", "query": 1, "key": 2, "value": 3},
        {"step": "product", "rows": 4, **layer["mix"]},
        {"step": "sum", "rows": 5, "residual": 0},
        {"step": "norm", "rows": 6, **layer["mix_norm"]},
        {"step": "product", "rows": 7, **layer["up"]},
        {"step": "activation", "rows": 8, "function": "gelu"},
        {"step": "product", "rows": 9, **layer["down"]},
        {"step": "sum", "rows": 10, "residual": 7},
        {"step": "norm", "rows": 11, **layer["down_norm"]},
    ]
