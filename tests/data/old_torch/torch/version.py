__version__ = "1.7.1"
cuda = "11.0"
images = "sm_37 sm_50 sm_60 sm_70 sm_75 sm_80"
