/* The little that the example needs of a board. board.c has it for QEMU's MPS2 and MPS3. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

void board_print(const char* text);
void board_print_number(int32_t number);

#endif
