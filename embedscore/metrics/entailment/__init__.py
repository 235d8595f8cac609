"""Natural-language inference, which correctness and faithfulness share."""
