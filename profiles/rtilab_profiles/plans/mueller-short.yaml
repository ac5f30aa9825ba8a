format: 1
description: a Mueller image from 16 frames at each wavelength
polarimetry: {shortest: true}
