/* The little that the examples need of a board. board.c has it for those of QEMU. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

void board_print(const char* text);
void board_print_number(int32_t number);

/* A file of the host, in place of a sensor. It gives -1 on an error. */
int board_open(const char* path);
/* Gives how many bytes there were. */
uint32_t board_read(int file, void* to, uint32_t bytes);

#endif
