format: 1
description: Three rings, with shorter exposures where metal clips
rings:
  - {count: 12, elevation: 15}
  - {count: 12, elevation: 45}
  - {count: 12, elevation: 65}
bracket: auto
