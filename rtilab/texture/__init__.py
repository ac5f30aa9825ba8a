"""Tell surface textures apart in one photograph, whichever side the light comes from."""
