// PyTorch 1.11 dropped THC. The part of it that has exact successors is in THCGeneral.h.
#pragma once
#include "THCGeneral.h"
