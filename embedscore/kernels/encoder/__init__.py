"""An encoder's layers as one compiled function, with products in int8 or int16."""
