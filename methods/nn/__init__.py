"""Torch layers and models."""
