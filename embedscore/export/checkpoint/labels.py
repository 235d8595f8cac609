"""What a checkpoint's config.json says of its head."""

from embedscore.errors import EmbedScoreError
from embedscore.export.checkpoint.source import Source


def has_classifier(source: Source) -> bool:
    classes = source.json("config.json").get("architectures") or ()
    return labels_tokens(source) or any(
        name.endswith("ForSequenceClassification") for name in classes
    )


def is_causal(source: Source) -> bool:
    """Whether sentence-transformers takes it for a model that reads from left to right."""
    config = source.json("config.json")
    first, *_ = config.get("architectures") or [""]
    return first.endswith("ForCausalLM") and bool(config.get("is_causal", True))


def labels_tokens(source: Source) -> bool:
    """Only in ModernBERT is a token's head the same as a text's."""
    return "ModernBertForTokenClassification" in (
        source.json("config.json").get("architectures") or ()
    )


def read_labels(source: Source) -> list[str]:
    """In the order of the logits. The oldest configs name no class, and their weights decide."""
    config = source.json("config.json", required=True)
    if config.get("architectures") and not has_classifier(source):
        raise EmbedScoreError(
            f"{source.name} is a {config['architectures'][0]}, which has no classifier for pairs "
            "of texts. Choose a model that was trained as one, such as a cross-encoder."
        )
    named = config.get("id2label")
    if named:
        return [str(named[str(index)]) for index in range(len(named))]
    usual = 1 if config.get("model_type") == "bleurt" else 2
    count = config.get("num_labels") or config.get("_num_labels") or usual
    return [f"LABEL_{index}" for index in range(count)]
