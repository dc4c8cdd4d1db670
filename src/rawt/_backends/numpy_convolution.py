def convolve(*a):
    return None
