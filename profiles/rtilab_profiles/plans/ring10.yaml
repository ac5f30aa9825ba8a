format: 1
description: 10 lights at 30°, as in the paper
ring: {count: 10, elevation: 30}
