"""One module per method. Keep imports at the top light: listing the methods loads them all."""
