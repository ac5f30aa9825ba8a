"""Plans, rigs, device interfaces and the runner."""
