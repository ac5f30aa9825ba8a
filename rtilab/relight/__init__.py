"""Relightable images: fit them to a stack, write and read their formats, and render them."""
