"""Drivers for real domes and cameras. rtilab finds them through entry points."""
