"""`calibrate`: from which score on should a text pass?"""
