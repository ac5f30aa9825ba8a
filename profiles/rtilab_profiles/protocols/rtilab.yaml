# rtilab's own protocol; docs/protocol.md defines it.
format: 1
baud: 115200
checksum: nmea
device_cutoff_s: 30
errors: ["ERR "]
banner: "READY"
identify:
  - {send: "ID", expect: "OK ID rtilab 1 "}
light_on:
  - {send: "ON {address} {limit_ms}", expect: "OK ON {address}\n"}
all_off:
  - {send: "OFF", expect: "OK OFF\n"}
shutter:
  - {send: "SHUTTER 100", expect: "OK SHUTTER\n"}
