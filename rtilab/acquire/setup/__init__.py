"""Getting a rig ready: its profile, its health, focus, exposure and calibration."""
