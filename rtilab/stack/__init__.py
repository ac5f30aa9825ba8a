"""Lights, image decoding, the capture folder and tiles."""
