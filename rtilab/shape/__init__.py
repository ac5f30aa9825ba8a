"""Normals and heights."""
