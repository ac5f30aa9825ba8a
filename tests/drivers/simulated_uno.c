/* Runs a sketch in simavr, no faster than real time, with its serial port on a pseudo-terminal.
 * Prints the terminal's name, then "microseconds pins" at every change; bit n of pins is Arduino pin n. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pty.h>
#include <stdio.h>
#include <unistd.h>

#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>

enum { CYCLES_PER_US = 16, SLICE_US = 1000 };

static avr_t *chip;
static FILE *report;
static int terminal, has_room = 1;
static unsigned pins;

static void pin_changed(avr_irq_t *irq, uint32_t level, void *number) {
  unsigned bit = 1u << (long)number, now = level & 1 ? pins | bit : pins & ~bit;
  if (now != pins) fprintf(report, "%llu %u\n", (unsigned long long)chip->cycle / CYCLES_PER_US, pins = now);
}

static void byte_sent(avr_irq_t *irq, uint32_t value, void *unused) {
  unsigned char byte = value;
  (void)!write(terminal, &byte, 1);
}

static void room_changed(avr_irq_t *irq, uint32_t value, void *room) { has_room = room != NULL; }

static avr_irq_t *uart(int which) { return avr_io_getirq(chip, AVR_IOCTL_UART_GETIRQ('0'), which); }

int main(int count, char **arguments) {
  /* simavr chatters on standard output. */
  report = fdopen(dup(1), "w");
  setlinebuf(report);
  dup2(2, 1);

  static elf_firmware_t sketch;
  if (count != 2 || elf_read_firmware(arguments[1], &sketch)) return 1;
  sketch.frequency = CYCLES_PER_US * 1000000;
  chip = avr_make_mcu_by_name("atmega328p");
  avr_init(chip);
  avr_load_firmware(chip, &sketch);

  for (long pin = 2; pin < 20; pin++) {
    char port = pin < 8 ? 'D' : pin < 14 ? 'B' : 'C';
    int bit = pin < 8 ? pin : pin < 14 ? pin - 8 : pin - 14;
    avr_irq_register_notify(avr_io_getirq(chip, AVR_IOCTL_IOPORT_GETIRQ(port), bit), pin_changed, (void *)pin);
  }
  uint32_t no_flags = 0;
  avr_ioctl(chip, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
  avr_irq_register_notify(uart(UART_IRQ_OUTPUT), byte_sent, NULL);
  avr_irq_register_notify(uart(UART_IRQ_OUT_XON), room_changed, &has_room);
  avr_irq_register_notify(uart(UART_IRQ_OUT_XOFF), room_changed, NULL);

  int far_end;
  struct termios raw = {0};
  cfmakeraw(&raw);
  if (openpty(&terminal, &far_end, NULL, &raw, NULL)) return 1;
  fcntl(terminal, F_SETFL, O_NONBLOCK);
  fprintf(report, "%s\n", ttyname(far_end));

  for (pid_t parent = getppid(); getppid() == parent; usleep(SLICE_US)) {
    for (avr_cycle_count_t end = chip->cycle + SLICE_US * CYCLES_PER_US; chip->cycle < end;)
      if (avr_run(chip) == cpu_Crashed) return 2;
    unsigned char byte;
    for (int sent = 0; sent < 10 && has_room && read(terminal, &byte, 1) == 1; sent++)
      avr_raise_irq(uart(UART_IRQ_INPUT), byte);
  }
}
