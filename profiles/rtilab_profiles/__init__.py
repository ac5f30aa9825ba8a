"""The bundled rig, protocol and plan profiles."""
