"""Simulated light controllers, each written from its own device's documented behaviour."""
