/* The defaults suit QEMU's Arm boards. Others need --defsym before -T. */
MEMORY {
  FLASH (rx) : ORIGIN = DEFINED(flash_start) ? flash_start : 0x00000000, LENGTH = 512K
  RAM (rw) : ORIGIN = DEFINED(ram_start) ? ram_start : 0x20000000, LENGTH = 512K
}

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) *(.srodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : { data_begin = .; *(.data*) *(.sdata*) data_end = .; } > RAM AT > FLASH
  .bss : { *(.sbss*) *(.bss*) *(COMMON) bss_end = .; } > RAM
  .init_array : { KEEP(*(.init_array*)) } > FLASH
}

data_in_flash = LOADADDR(.data);
stack_top = ORIGIN(RAM) + LENGTH(RAM);
ASSERT(SIZEOF(.init_array) == 0, "board.c runs no constructors")
