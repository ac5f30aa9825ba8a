# A dome and a camera in software. Copy this file to change the scene, size or speed.
format: 1
dome: {driver: simulated}
camera: {driver: simulated, scene: coin, width: 900, height: 800}
max_on_s: 5
lights:
  rings:
    - {count: 24, elevation: 45}
    - {count: 27, elevation: 30}
    - {count: 10, elevation: 30, first_azimuth: 6}
    - {count: 12, elevation: 15, first_azimuth: 15}
    - {count: 12, elevation: 65, first_azimuth: 15}
  list:
    - {azimuth: 90, elevation: 80, band: uv}
    - {azimuth: 270, elevation: 80, band: ir}
