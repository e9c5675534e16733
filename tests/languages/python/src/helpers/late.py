def pour():
    return 1 / 0
