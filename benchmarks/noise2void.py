"""CAREamics' Noise2Void on a subject of `learning`, for a given time: `noise2void SUBJECT CPU_SECONDS`."""

import sys
import tempfile
import time
from typing import Any

import numpy as np
from careamics import CAREamist
from careamics.config import create_n2v_config
from lightning.pytorch import Callback, Trainer

from benchmarks.learning import UNSEEN, pictures_of
from coldpost.fitting.scores import psnr


class Deadline(Callback):
    def __init__(self, seconds: float) -> None:
        self._end = time.process_time() + seconds

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        trainer.should_stop = time.process_time() > self._end


def measure(name: str, seconds: float) -> float:
    clean, noisy = pictures_of(name)[:2]
    images = [each.astype(np.float32) for each in noisy]
    config = create_n2v_config("benchmark", "array", "YX", (64, 64), batch_size=4, num_epochs=1000)
    with tempfile.TemporaryDirectory() as folder:
        model = CAREamist(config, work_dir=folder, callbacks=[Deadline(seconds)], enable_progress_bar=False)
        model.train(train_data=images[:-UNSEEN])
        results = [model.predict(each, tile_size=(128, 128))[0][0].squeeze() for each in images[-UNSEEN:]]
    return float(np.mean([psnr(*pair, 1) for pair in zip(results, clean[-UNSEEN:], strict=True)]))


if __name__ == "__main__":
    print(f"{measure(sys.argv[1], float(sys.argv[2])):.2f} dB")
