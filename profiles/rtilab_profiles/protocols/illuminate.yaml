# The Illuminate firmware for LED arrays. Errors end in "-==-" too, and no answer names the LED,
# so the values are read back with "pvals".
format: 1
baud: 115200
timeout_s: 1
errors: ["ERROR", "Command ["]
identify:
  - {send: "ver\n", expect: "-==-\n"}
init:
  - {send: "ac.1\n", expect: "-==-\n"}
  - {send: "sb.{level}\n", match: '(?s)\b{level}\b.*-==-\n'}
light_on:
  - {send: "l.{address}\n", expect: "-==-\n"}
  - {send: "pvals\n", match: '(?s)"{address}" : \[[0,]*[1-9].*-==-\n', reject: '"(?!{address}")\d+" : \[[0,]*[1-9]'}
all_off:
  - {send: "x\n", expect: "-==-\n"}
  - {send: "pvals\n", match: '(?s)led_values.*-==-\n', reject: '"\d+" : \[[0,]*[1-9]'}
# The pulse is a millisecond or less unless set, which is too short for a remote socket. The limit is 65535 µs.
shutter:
  - {send: "troutputpulsewidth.0.60000\n", expect: "-==-\n"}
  - {send: "tr.0\n", expect: "-==-\n"}
