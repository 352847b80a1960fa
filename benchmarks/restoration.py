"""Inpainting, enlargement and CT, with nothing told: `restoration fast|best|untrained|dip [TASK...]`.

`dip` is plain DIP under the untrained preset. The tasks are ct, inpaint, x2 and x4.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

import coldpost
from benchmarks.tasks import Case, cases
from coldpost.cores import cpu_count
from coldpost.evaluation.metrics import coverage


def measure(case: Case, variant: str) -> dict[str, object]:
    settings = {"preset": "untrained", "method": "dip"} if variant == "dip" else {"preset": variant}
    result = coldpost.restore(case.data, case.operator, **settings)
    where = case.operator.missing if case.task == "inpaint" else result.std > 0
    return {
        "task": case.name if case.task == "ct" else case.task,
        "classical": case.psnr(result.classical),
        "psnr": case.psnr(result.mean),
        "over classical": case.psnr(result.mean) - case.psnr(result.classical),
        "coverage": coverage(result.std[where], (result.mean - case.clean)[where]),
        "seconds": result.progress.seconds,
    }


def main(variant: str, *tasks: str) -> None:
    chosen = [case for task in tasks or ("ct", "inpaint", "x2", "x4") for case in cases(task)]
    with ThreadPoolExecutor(cpu_count()) as pool:
        table = pd.DataFrame(pool.map(measure, chosen, [variant] * len(chosen)))
    if variant in ("fast", "best"):
        table["rival"] = [case.rival() for case in chosen]
        table["lead"] = table.psnr - table.rival
    print(table.round(2).to_string())
    print(table.groupby("task", sort=False).agg(["mean", "min", "max"]).round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
