format: 1
description: 24 lights at 45°, as in the paper
ring: {count: 24, elevation: 45}
