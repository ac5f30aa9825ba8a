format: 1
description: 12 lights each at 15°, 45° and 65°
rings:
  - {count: 12, elevation: 15}
  - {count: 12, elevation: 45}
  - {count: 12, elevation: 65}
