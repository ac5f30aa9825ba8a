format: 1
description: a Mueller image from 36 frames at each wavelength
polarimetry: {steps: 36}
