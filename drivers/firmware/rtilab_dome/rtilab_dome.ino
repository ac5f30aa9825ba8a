// rtilab's reference dome controller, for an Arduino Uno.
// docs/protocol.md defines the commands, and docs/firmware.md the wiring.
//
// Nothing here waits, so the cut-off is checked thousands of times a second whatever the host does.

#include <avr/wdt.h>

// Pin 13 is left out because the bootloader blinks it.
const uint8_t ROW_PINS[] = {2, 3, 4, 5, 6, 7, 8, 9};
const uint8_t COLUMN_PINS[] = {10, 11, 12, A0, A1, A2, A3, A4};
const uint8_t SHUTTER_PIN = A5;
const uint8_t ROW_ON = HIGH, COLUMN_ON = HIGH;
// No command can keep an LED on for longer. Lower it to suit LEDs that run hot.
const long LONGEST_MS = 30000;

const uint8_t COLUMNS = sizeof COLUMN_PINS;
const long LED_COUNT = (long)sizeof ROW_PINS * COLUMNS;
const uint8_t LONGEST_LINE = 32;

struct Timer {
  unsigned long startedAt, length;  // in microseconds; a length of 0 means stopped

  void start(long ms) {
    startedAt = micros();
    length = 1000UL * ms;
  }

  // True once. The subtraction stays right when micros() wraps round.
  bool runsOut() {
    if (length == 0 || micros() - startedAt < length) return false;
    length = 0;
    return true;
  }
};

Timer ledTimer, shutterTimer;
char line[LONGEST_LINE + 1];
int8_t lineLength = -1;  // -1 until a '$' arrives

void darken() {
  for (uint8_t pin : ROW_PINS) digitalWrite(pin, !ROW_ON);
  for (uint8_t pin : COLUMN_PINS) digitalWrite(pin, !COLUMN_ON);
}

void light(long address, long ms) {
  darken();
  ledTimer.start(ms);
  digitalWrite(ROW_PINS[address / COLUMNS], ROW_ON);
  digitalWrite(COLUMN_PINS[address % COLUMNS], COLUMN_ON);
}

// The command that was not understood may have been OFF.
void refuse(const char *reason) {
  darken();
  Serial.print("ERR ");
  Serial.print(reason);
}

// Checks the "*XX" at the end of the line, and cuts it off.
bool stripChecksum() {
  if (lineLength < 3 || line[lineLength - 3] != '*') return false;
  uint8_t sum = 0;
  for (int8_t i = 0; i < lineLength - 3; i++) {
    if (line[i] == 0) return false;
    sum ^= line[i];
  }
  const char *digits = "0123456789ABCDEF";
  line[lineLength - 3] = 0;
  return line[lineLength - 2] == digits[sum >> 4] && line[lineLength - 1] == digits[sum & 15];
}

// Whether the line is this word and then exactly this many numbers.
bool isCommand(const char *word, uint8_t count, long *numbers) {
  if (strncmp(line, word, strlen(word)) != 0) return false;
  const char *next = line + strlen(word);
  for (uint8_t i = 0; i < count; i++) {
    if (*next++ != ' ' || !isdigit(*next)) return false;
    // A number stops growing once it is out of every range, so it cannot overflow back into one.
    for (numbers[i] = 0; isdigit(*next); next++) {
      if (numbers[i] < 1000000) numbers[i] = 10 * numbers[i] + (*next - '0');
    }
  }
  return *next == 0;
}

bool isDuration(long ms) { return ms >= 1 && ms <= LONGEST_MS; }

void obey() {
  long numbers[2];
  if (!stripChecksum()) return refuse("checksum");
  if (isCommand("ID", 0, numbers)) {
    Serial.print("OK ID rtilab 1 ");
    Serial.print(LED_COUNT);
  } else if (isCommand("OFF", 0, numbers)) {
    darken();
    Serial.print("OK OFF");
  } else if (isCommand("ON", 2, numbers)) {
    if (numbers[0] >= LED_COUNT || !isDuration(numbers[1])) return refuse("range");
    light(numbers[0], numbers[1]);
    Serial.print("OK ON ");
    Serial.print(numbers[0]);
  } else if (isCommand("SHUTTER", 1, numbers)) {
    if (!isDuration(numbers[0])) return refuse("range");
    shutterTimer.start(numbers[0]);
    digitalWrite(SHUTTER_PIN, HIGH);
    Serial.print("OK SHUTTER");
  } else {
    refuse("command");
  }
}

void take(char letter) {
  if (letter == '$') {
    lineLength = 0;
  } else if (lineLength < 0 || letter == '\r') {
    return;
  } else if (letter == '\n' || lineLength == LONGEST_LINE) {
    obey();
    Serial.print('\n');
    lineLength = -1;
  } else {
    line[lineLength++] = letter;
  }
}

void setup() {
  // Levels first, so that no pin is on for a moment as it becomes an output.
  darken();
  for (uint8_t pin : ROW_PINS) pinMode(pin, OUTPUT);
  for (uint8_t pin : COLUMN_PINS) pinMode(pin, OUTPUT);
  pinMode(SHUTTER_PIN, OUTPUT);
  // Should the sketch itself ever stop, the chip restarts, dark.
  wdt_enable(WDTO_500MS);
  Serial.begin(115200);
  Serial.print("READY\n");
}

void loop() {
  wdt_reset();
  if (ledTimer.runsOut()) darken();
  if (shutterTimer.runsOut()) digitalWrite(SHUTTER_PIN, LOW);
  if (Serial.available()) take(Serial.read());
}
