"""The PSNR of the settings that a search finds without the clean image, and with it."""

import time

import coldpost
from benchmarks.data import clean_image, noisy_image

CASES = {"paper": "kermany_virus", "mild": "nih_chest", "poisson": "hannover_chest", "correlated": "commons_chest"}

if __name__ == "__main__":
    for condition, name in CASES.items():
        clean = clean_image(name)
        noisy = noisy_image(clean, condition)
        started = time.perf_counter()
        blind = coldpost.tune(noisy)
        seconds = time.perf_counter() - started
        informed = coldpost.tune(noisy, reference=clean).best
        found, default = (
            coldpost.denoise(noisy, reference=clean, **values).score for values in (blind.best.values, {})
        )
        print(
            f"{condition} {name}: without {found:.2f} dB at {blind.best.values} ({len(blind.trials)} trials, "
            f"{seconds:.0f} s), "
            f"with {informed.score:.2f} dB at {informed.values}, default {default:.2f} dB",
            flush=True,
        )
