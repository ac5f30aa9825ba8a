# Pixel strips that take Adalight frames. Nothing is acknowledged, and frames expire unless repeated.
# The zeros after a frame make up for lost bytes, which would otherwise be taken from the next frame.
format: 1
baud: 115200
boot_s: 6
settle_ms: 100
refresh_ms: 1000
frame: adalight
# Sketches say "Ada" at boot or after an idle second. WLED answers "v".
identify:
  - {send: "v", match: "Ada|WLED", timeout_s: 1.5}
# When a frame expires, WLED goes back to what it showed before. Other devices skip this text.
init:
  - {send: '{"on":false,"tt":0}', wait_ms: 50}
light_on:
  - {send_hex: "{frame} 00 00 00 00 00 00"}
all_off:
  - {send_hex: "{frame} 00 00 00 00 00 00", repeat: 2}
