"""An int8 encoder's layers as one function for x86-64, with no separate elementwise pass."""
