# WLED's JSON interface on its serial port. It boots lit. "l" reads the pixels back once they are drawn.
format: 1
baud: 115200
boot_s: 6
timeout_s: 1
errors: ['{"error"']
banner: "Ada"
identify:
  - {send: "v", match: 'WLED \d+'}
light_on:
  - send: '{"on":true,"bri":{level},"tt":0,"seg":{"id":0,"i":[0,{count},"000000",{address},"FFFFFF"]},"v":true}'
    match: '"on":true,"bri":{level},.*\n'
    wait_ms: 50
  - {send: "l", match: '\[(0,){{address}}[1-9]\d*(,0)*\]'}
all_off:
  - send: '{"on":true,"bri":{level},"tt":0,"seg":{"id":0,"i":[0,{count},"000000"]},"v":true}'
    match: '"state".*\n'
    wait_ms: 50
  - {send: "l", match: '\[0(,0)*\]'}
