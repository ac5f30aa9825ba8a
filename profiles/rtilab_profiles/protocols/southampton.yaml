# The Southampton domes (Arduino Mega, firmware 0.1 and 0.2), with the 76-light wiring "Dome main".
# Frames are not acknowledged, so each ends in "?" (3F), which is answered only if no byte was lost.
format: 1
baud: 38400
boot_s: 4
timeout_s: 0.6
settle_ms: 20
device_cutoff_s: 2
errors: ["Starting autorun"]
banner: "Init Complete|Starting autorun"
identify:
  - {send: "?", expect: "USB I/O 24R1\r\n"}
init:
  - {send_hex: "21 41 00 21 42 00 21 43 00 3F", expect: "USB I/O 24R1\r\n"}
# The firmware takes six bytes at a time. Each run of seven moves it on by one until a "?" comes first,
# and a frame with only one byte set lights nothing.
resync:
  - {send_hex: "00 00 00 00 00 00 3F", repeat: 8, expect: "USB I/O 24R1\r\n", wait_ms: 100}
light_on:
  - {send_hex: "41 {a} 42 {b} 43 {c} 3F", expect: "USB I/O 24R1\r\n"}
all_off:
  - {send_hex: "41 00 42 00 43 00 3F", expect: "USB I/O 24R1\r\n"}
table: >
  010800 018000 028000 048000 088000 011000 014000 024000 044000 084000
  012000 022000 042000 082000 021000 041000 081000 040800 080800 100800
  108000 208000 408000 808000 101000 104000 204000 404000 804000 102000
  202000 402000 802000 201000 401000 801000 400800 800800 000801 008001
  008002 008004 008008 001001 004001 004002 004004 004008 002001 002002
  002004 002008 001002 001004 001008 000804 000808 000810 008010 008020
  008040 008080 001010 004010 004020 004040 004080 002010 002020 002040
  002080 001020 001040 001080 000840 000880
