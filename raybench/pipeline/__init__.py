"""The steps of a sweep: setup, masks, the stages of training, and publishing their results."""
