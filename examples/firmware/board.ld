/* Addresses that QEMU's mps2-an385, mps2-an386 and mps3-an547 share. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 512K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 512K
}

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : { data_begin = .; *(.data*) data_end = .; } > RAM AT > FLASH
  .bss : { *(.bss*) *(COMMON) bss_end = .; } > RAM
  .init_array : { KEEP(*(.init_array*)) } > FLASH
}

data_in_flash = LOADADDR(.data);
stack_top = ORIGIN(RAM) + LENGTH(RAM);
ASSERT(SIZEOF(.init_array) == 0, "board.c runs no constructors")
