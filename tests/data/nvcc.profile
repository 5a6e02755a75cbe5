# Points an nvcc from Debian's packages at the layout that tests/fetch.sh gives it.
TOP = $(_HERE_)/..
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64"
PATH += $(_HERE_):$(TOP)/nvvm/bin:$(TOP)/.host/names:
