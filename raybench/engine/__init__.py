"""Running tasks on Ray, which no other package imports.

Ray lives in a process of its own (`server`), to which a sweep sends tasks (`client`). Its logs, signals and
environment variables thus never touch the user's program, and it stops when the sweep does, however that ends.
There a queue (`task_queue`) shares the devices between Ray Tune (`tune`) and Ray Train (`train`).

On a cluster, the same happens inside a Ray job (`jobs`), and the queue follows the nodes that exist (`nodes`).
"""
