"""The commands other than `sweep`, one to a file. Each is also a function of `raybench`."""
