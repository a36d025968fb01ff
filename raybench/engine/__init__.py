"""Running tasks on Ray. No other package imports it.

On a cluster, the sweep is wrapped in a job (`jobs`, `job`) and joins the cluster's Ray. Either way,
Ray lives in a process of its own (`server`), to which a sweep sends tasks (`client`). Its logs, signals and
environment variables thus never touch the user's program, and it stops when the sweep does, however that ends.
"""
