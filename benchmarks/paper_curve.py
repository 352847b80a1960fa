"""The paper preset on kermany_virus, beside the curve measured from the paper's released code."""

from benchmarks.data import clean_image, noisy_image
from coldpost.fitting.devices import find_device
from coldpost.fitting.posterior import fit
from coldpost.fitting.problem import Problem
from coldpost.images.image import as_image
from coldpost.settings import Settings

RELEASED = {500: 13.7, 1000: 16.9, 2000: 21.7, 3000: 24.2, 4000: 25.4, 6000: 27.9}

if __name__ == "__main__":
    clean = clean_image("kermany_virus")
    problem = Problem.of(as_image(noisy_image(clean, "paper")), as_image(clean))
    for result in fit(problem, Settings(preset="paper", iterations=max(RELEASED)), find_device()):
        if (step := result.progress.step) in RELEASED:
            print(f"step {step}: {result.score:.1f} dB, released code {RELEASED[step]} dB", flush=True)
