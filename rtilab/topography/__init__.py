"""Height maps: reading, filtering, ISO 25178 parameters, and telling finishes apart."""
