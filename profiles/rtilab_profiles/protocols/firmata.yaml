# StandardFirmata 2.5, one pin for each light, high for on. Pins 0 and 1 are the serial line, so address 0
# is pin 2. Every pin's mode and level are read back.
format: 1
baud: 57600
boot_s: 8
addresses: 126
address_base: 2
light_on_clears: false
banner: '\xF0\x79'
identify:
  - {send_hex: "F9", expect_hex: "F9 02"}
init:
  - {send_hex: "F4 {address} 01", each_light: true}
resync:
  - {send_hex: "F7"}
  - {send_hex: "F4 {address} 01", each_light: true}
light_on:
  - {send_hex: "F5 {address} 01 F0 6D {address} F7", expect_hex: "F0 6E {address} 01 01 F7"}
all_off:
  - {send_hex: "F5 {address} 00", each_light: true}
  - {send_hex: "F0 6D {address} F7", expect_hex: "F0 6E {address} 01 00 F7", each_light: true}
shutter:
  - {send_hex: "F4 {shutter_pin} 01 F5 {shutter_pin} 01", wait_ms: 100}
  - {send_hex: "F5 {shutter_pin} 00 F0 6D {shutter_pin} F7", expect_hex: "F0 6E {shutter_pin} 01 00 F7"}
