"""A network that compares images does so in fixed groups, so that the number of workers changes nothing."""


def check_groups(batch_size: int, group: int, workers: int) -> None:
    if batch_size % (group * workers):
        raise ValueError(
            f"batch_size {batch_size} must be a multiple of {group * workers}: "
            f"with workers = {workers}, each needs whole groups of {group} images"
        )
