format: 1
description: every white light of the rig
dome: true
