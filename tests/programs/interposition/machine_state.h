// What registers_survive.c shares with its assembly.
#pragma once

#define STATE_REGISTERS 0
#define STATE_FLAGS 128
#define STATE_RED_ZONE 136
#define STATE_VECTORS 320

// x87, SSE, AVX and AVX-512. XSAVE leaves out those that the processor lacks.
#define VECTOR_COMPONENTS 0xe7
