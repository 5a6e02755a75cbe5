// NVTX 3 has the same functions as the NVTX 2 that CUDA 12.9 dropped, and needs no library.
#pragma once
#include <nvtx3/nvToolsExtCuda.h>
