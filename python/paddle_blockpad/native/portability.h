// Workarounds that let new compilers read Paddle's headers. Each .cc file must
// include this file first. `make check-newest-gcc` tests the workarounds.

#pragma once

// Paddle's enforce.h uses uint8_t without including <cstdint>. From GCC 15 on,
// the other standard headers no longer include it by accident.
#include <cstdint>

// If __SSE2__ is defined, Paddle's float16.h (2.6.2 to 3.3.1) redefines it as
// empty. GCC 16's standard headers use the macro in an #if, where an empty
// value is a syntax error. So hide the macro while float16.h is read.
#pragma push_macro("__SSE2__")
#undef __SSE2__
#include "paddle/phi/common/float16.h"
#pragma pop_macro("__SSE2__")
