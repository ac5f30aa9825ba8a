"""Simulated devices. They sit under the real drivers, which cannot tell the difference."""
