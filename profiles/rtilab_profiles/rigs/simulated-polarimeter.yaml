# A polarimeter in software, looking at six spheres: shoot the plan mueller.
format: 1
dome: {driver: simulated}
camera: {driver: simulated-polarimeter, scene: spheres, width: 360, height: 240}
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
  # As the plan mueller-air measures it on the rig simulated-air. The name of its calibration.yaml does as well.
  calibration:
    optics:
      - {wavelength_nm: 450, retardances: [97.71, 92.4], offsets: [1.5, -2.5], polariser: 0.8, gain: 0.85}
      - {wavelength_nm: 550, retardances: [92, 87], offsets: [1.5, -2.5], polariser: 0.8, gain: 0.85}
      - {wavelength_nm: 650, retardances: [87.5, 82.75], offsets: [1.5, -2.5], polariser: 0.8, gain: 0.85}
