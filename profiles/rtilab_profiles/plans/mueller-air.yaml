format: 1
description: calibrate a polarimeter, with no sample in the beam
polarimetry: {steps: 36, air: true}
