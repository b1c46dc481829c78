"""The method contract and the built-in methods."""
