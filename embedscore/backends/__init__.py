"""Back ends: each encodes, pools and matches packed tokens on one kind of device."""
