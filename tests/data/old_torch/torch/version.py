__version__ = "1.7.1"
cuda = "11.0"
