# Dimmers behind an Enttec DMX USB Pro; address 0 is channel 1. Levels are not acknowledged, so each frame
# ends in a request for the box's parameters (label 3), which a lost byte swallows. Any other request would
# stop the DMX output. A frame that lost its first byte is skipped without a sign, so each is sent twice.
format: 1
baud: 57600
boot_s: 1.5
settle_ms: 100
# The box keeps its frame, so a spoiled one would stay until the next.
refresh_ms: 1000
addresses: 512
frame: enttec
identify:
  - {send_hex: "7E 03 02 00 00 00 E7", expect_hex: "7E 03 05 00"}
# Longer than any message, so that a half-read one ends.
resync:
  - {send_hex: "00", repeat: 605}
light_on:
  - {send_hex: "{frame} 7E 03 02 00 00 00 E7", expect_hex: "7E 03 05 00"}
  - {send_hex: "{frame} 7E 03 02 00 00 00 E7", expect_hex: "7E 03 05 00"}
all_off:
  - {send_hex: "{frame} 7E 03 02 00 00 00 E7", expect_hex: "7E 03 05 00"}
  - {send_hex: "{frame} 7E 03 02 00 00 00 E7", expect_hex: "7E 03 05 00"}
