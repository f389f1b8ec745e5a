/* translate.h: runs a ROM as x86-64 code, made the first time that each part of it is reached.

   Translated code counts no instructions and never ends a frame: it hands over to the interpreter
   a few lines before the machine has to be careful, and for any instruction that is out of the
   ordinary. Memory is never writable and executable at once.
*/
#pragma once

#include "machine.h"

/* NULL on other processors, and where the system does not let a process make code. */
INTERNAL Translation *translation_create(const Cartridge *cartridge);
INTERNAL void translation_destroy(Translation *translation);

/* Runs until the frame ends, or the machine is soon to be careful. */
INTERNAL void translation_run(Machine *machine);
