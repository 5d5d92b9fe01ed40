"""How time and memory grow from 1M to 10M rows: `python -m benchmarks.growth`.

Memory is the peak that Python and NumPy allocate during a fit, beyond the frame.
"""

import tracemalloc

import ogive as og
from benchmarks.harness import best_time
from benchmarks.synthetic import regression, terms

FIVE = f"y ~ {terms(5)}"
FITS = {
    "lm": lambda d: og.lm(FIVE, d).tidy(),
    "logistic": lambda d: og.glm(f"y > 0 ~ {terms(5)}", d, "binomial").tidy(),
    "rq": lambda d: og.rq(FIVE, d).coef,
    "loess": lambda d: og.loess("y ~ x0", d, span=0.3).fitted,
    "distreg": lambda d: og.distreg(FIVE, d, sigma="~ x0 + x1").tidy(),
}


def measure(fit, data):
    seconds = best_time(lambda: fit(data)).seconds
    tracemalloc.start()
    fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def main():
    frames = [regression(rows, 5) for rows in (10**6, 10**7)]
    print("| Model | 1M rows, s | 10M rows, s | Growth | 1M rows, MB | 10M rows, MB |")
    print("| --- " * 6 + "|")
    for name, fit in FITS.items():
        (small, little), (large, much) = (measure(fit, frame) for frame in frames)
        times = f"{small:.3g} | {large:.3g} | {large / small:.1f}x"
        print(f"| {name} | {times} | {little:.0f} | {much:.0f} |", flush=True)


if __name__ == "__main__":
    main()
