format: 1
description: 27 lights at 30°, as in the paper
ring: {count: 27, elevation: 30}
