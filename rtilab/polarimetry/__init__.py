"""Mueller matrices: measuring them, reading them, and inferring normals and materials."""
