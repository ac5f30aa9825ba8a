# Sjors H. Nab's "RTI v1.0": an 8 x 8 matrix and a UV light. It boots with every white LED on.
format: 1
baud: 9600
boot_s: 5
addresses: 64
banner: "RTI-Dome intialized"
identify:
  - {send: "<9>", expect: "<INCORRECT FUNCTION CALL: 9>\r\n"}
light_on:
  - {send: "<3,{address}>", match: '<Single LED turned on, number: {address}, .*\n'}
bands:
  uv:
    - {send: "<2>", expect: "<UV Turned on.>\r\n"}
# Commands that switch lights on also print "All lights turned off" on their way. The answer to the unused
# number 9 shows that it was the last line.
all_off:
  - {send: "<0><9>", expect: "<All lights turned off.>\r\n<INCORRECT FUNCTION CALL: 9>\r\n"}
shutter:
  - {send: "<6>", expect: "<Shutter triggered.>\r\n", timeout_s: 1.5}
