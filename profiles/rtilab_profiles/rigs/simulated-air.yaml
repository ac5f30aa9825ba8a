# The rig simulated-polarimeter with nothing in the beam, and not yet calibrated: shoot the plan mueller-air.
format: 1
dome: {driver: simulated}
camera: {driver: simulated-polarimeter, scene: air, width: 96, height: 64}
mounts:
  generator: {driver: simulated, seed: 1}
  analyser: {driver: simulated, seed: 2}
lights:
  list:
    - {azimuth: 0, elevation: 50}
    - {azimuth: 0, elevation: 50}
    - {azimuth: 0, elevation: 50}
polarimeter:
  wavelengths_nm: [450, 550, 650]
