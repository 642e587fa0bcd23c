"""Simulate a crash during a training run."""


class Interrupted(Exception):
    pass


def interrupt_in_epoch(epoch):
    def on_progress(progress):
        if progress.epoch == epoch:
            raise Interrupted

    return on_progress
