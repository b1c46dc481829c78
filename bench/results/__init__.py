"""The results folder: records, and the tables made from them."""
